"""Governs a language model's reasoning tree by token entropy and embedding distinctness."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gov.calibration.run import calibrate
    from gov.custom.ask_tell import Ask, AskTell
    from gov.custom.entropy import entropy_of_generate, entropy_of_logprobs
    from gov.custom.steps import Step, Task
    from gov.errors import InputError
    from gov.evaluation.run import evaluate
    from gov.governors.breadth import BreadthGovernor
    from gov.governors.budget import Budget
    from gov.governors.depth import DepthGovernor
    from gov.kinds.prompt import Prompt
    from gov.reasoner import Reasoner
    from gov.search.trace import Trace

__all__ = [
    "Ask",
    "AskTell",
    "BreadthGovernor",
    "Budget",
    "DepthGovernor",
    "InputError",
    "Prompt",
    "Reasoner",
    "Step",
    "Task",
    "Trace",
    "calibrate",
    "entropy_of_generate",
    "entropy_of_logprobs",
    "evaluate",
]

# Imported on first use, so that the command starts at once.
_HOMES = {
    "Ask": "custom.ask_tell",
    "AskTell": "custom.ask_tell",
    "BreadthGovernor": "governors.breadth",
    "Budget": "governors.budget",
    "DepthGovernor": "governors.depth",
    "InputError": "errors",
    "Prompt": "kinds.prompt",
    "Reasoner": "reasoner",
    "Step": "custom.steps",
    "Task": "custom.steps",
    "Trace": "search.trace",
    "calibrate": "calibration.run",
    "entropy_of_generate": "custom.entropy",
    "entropy_of_logprobs": "custom.entropy",
    "evaluate": "evaluation.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gov' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gov.{_HOMES[name]}"), name)
