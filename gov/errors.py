"""The error that bad input raises."""

import importlib
import shlex
import sys
from types import ModuleType


class InputError(ValueError):
    """Something the caller can put right. The message is one line that names the cause."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"{module} is not installed; {how_to_install(extra)}") from error


def how_to_install(extra: str) -> str:
    """Return the command that adds an extra to the gov that this Python has installed."""
    return f'run: {shlex.quote(sys.executable)} -m pip install "gov[{extra}]"'


def first_line(error: BaseException) -> str:
    """Return a library's error, cut to what fits in a one-line message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
