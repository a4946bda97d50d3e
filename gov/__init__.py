"""Governs a language model's reasoning tree by token entropy and embedding distinctness."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gov.calibration.run import calibrate as calibrate
    from gov.custom.ask_tell import Ask as Ask
    from gov.custom.ask_tell import AskTell as AskTell
    from gov.custom.entropy import entropy_of_generate as entropy_of_generate
    from gov.custom.entropy import entropy_of_logprobs as entropy_of_logprobs
    from gov.custom.steps import Step as Step
    from gov.custom.steps import Task as Task
    from gov.errors import InputError as InputError
    from gov.evaluation.run import evaluate as evaluate
    from gov.governors.breadth import BreadthGovernor as BreadthGovernor
    from gov.governors.budget import Budget as Budget
    from gov.governors.depth import DepthGovernor as DepthGovernor
    from gov.kinds.prompt import Prompt as Prompt
    from gov.reasoner import Reasoner as Reasoner
    from gov.search.trace import Trace as Trace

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
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gov' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gov.{_HOMES[name]}"), name)
