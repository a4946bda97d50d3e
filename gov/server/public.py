"""What clients may know of the server. Whatever is not listed here is kept from them."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from gov.search.trace import Trace

_OUTCOME = {"format", "task", "question", "answer", "text", "status", "stop", "votes", "usage"}
_TREE = {"path", "nodes", "rejected", "repairs"}
_SETTINGS = {
    *("entropy_threshold", "max_depth", "max_breadth", "selection_strategy", "similarity_cutoff"),
    *("max_tokens", "max_nodes", "max_seconds", "draft_tokens"),
    *("confidence", "repair", "sampling", "seed"),
}


def public_name(model: str) -> str:
    """Return a hub id as it is. Any other name may be a path, here or upstream: it is "gov"."""
    with suppress(HFValidationError):
        if (
            isinstance(try_to_load_from_cache(model, "config.json"), str)
            and not Path(model).exists()
        ):
            return model
    return "gov"


def public_trace(trace: Trace, model: str) -> dict[str, Any]:
    """Return the trace without the server's prompt, profile, paths and addresses."""
    config = {name: value for name, value in trace.config.items() if name in _SETTINGS}
    shown = trace.model_dump(mode="json", include=_OUTCOME | _TREE)
    return shown | {"config": config | {"model": model}, "backend": {"model": model}}
