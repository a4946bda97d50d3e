"""Governs a language model's reasoning tree by token entropy and embedding distinctness."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gov.errors import InputError
    from gov.evaluation.calibrate import calibrate
    from gov.evaluation.run import evaluate
    from gov.governors.breadth import BreadthGovernor
    from gov.governors.budget import Budget
    from gov.governors.depth import DepthGovernor
    from gov.reasoner import Reasoner
    from gov.search.trace import Trace

__all__ = [
    "BreadthGovernor",
    "Budget",
    "DepthGovernor",
    "InputError",
    "Reasoner",
    "Trace",
    "calibrate",
    "evaluate",
]

# Imported on first use, so that the command starts at once.
_HOMES = {
    "BreadthGovernor": "governors.breadth",
    "Budget": "governors.budget",
    "DepthGovernor": "governors.depth",
    "InputError": "errors",
    "Reasoner": "reasoner",
    "Trace": "search.trace",
    "calibrate": "evaluation.calibrate",
    "evaluate": "evaluation.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gov' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gov.{_HOMES[name]}"), name)
