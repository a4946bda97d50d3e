"""Keeps stand-ins for the governors out."""

from typing import Any

from gov.errors import InputError


def parameters(part: Any, kind: type) -> dict[str, Any]:
    """Return a governor's parameters. Subclasses are refused, since they could bypass it."""
    if part is not None and type(part) is not kind:
        raise InputError(f"expected a {kind.__name__}, not {type(part).__name__}")
    return {} if part is None else dict(vars(part))
