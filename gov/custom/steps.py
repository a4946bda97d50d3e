"""What a user gives gov to define a search: its steps, and the functions that make them."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from gov.errors import InputError
from gov.search.coroutines import Search


@dataclass(frozen=True, eq=False)
class Step:
    """A candidate for a node's child."""

    text: str
    entropy: float | None = None  # of the plan from here on; only a final step needs none
    value: float = 1.0
    final: bool = False
    state: Any = None  # yours; it comes back when this step is asked about
    key: Hashable = None  # if the root has one, equal keys alone make duplicates
    embedding: Any = field(default=None, repr=False)


Proposer: TypeAlias = Callable[[Any, Any], Iterable[Step] | Search[Iterable[Step]]]


@dataclass(frozen=True)
class Task:
    """A search over your own states. `start` is its root, whose entropy is gated like any other.

    `propose(state, model)` returns the next steps, each with its state. It, `entropy` and
    `execute` may `yield from model.write(...)` and `model.choose(...)`. `is_final`, `value` and
    `key` take a state, and replace the steps' own fields.
    """

    start: Step
    propose: Proposer
    is_final: Callable[[Any], bool] | None = None
    entropy: Callable[[Any, Any], float | Search[float]] | None = None  # of steps that lack one
    value: Callable[[Any], float] | None = None
    key: Callable[[Any], Hashable] | None = None  # equal keys are duplicates, whatever the text
    floor: float | None = None
    finals: int = 1
    one_at_a_time: bool = False  # offer a node's next best step only once nothing open is better
    execute: Proposer | None = None  # the steps from a confident state to the end

    def checked(self, steps: Any) -> list[Step]:
        """Return `steps` with this task's functions applied, or raise if any is unusable."""
        given = list(steps) if isinstance(steps, Iterable) and not isinstance(steps, str) else [0]
        if not all(isinstance(step, Step) for step in (self.start, *given)):
            raise InputError("give a list of gov.Step")
        judged: list[Step] = list(map(self._judged, given))
        for step in judged:
            if not isinstance(step.text, str):
                raise InputError(f"a step's text must be text, not {type(step.text).__name__}")
            if not hasattr(step.value, "__float__"):
                raise InputError(f"a step's value must be a number, not {step.value!r:.60}")
            if not math.isfinite(step.value):
                raise InputError("values must be finite numbers")
        return judged

    def _judged(self, step: Any) -> Any:
        functions = {"final": self.is_final, "value": self.value, "key": self.key}
        judged = {name: judge(step.state) for name, judge in functions.items() if judge}
        return replace(step, **judged) if judged else step


def check_keys(steps: Iterable[Step], root: Step) -> None:
    for step in steps:
        if not isinstance(step.key, Hashable) or (step.key is None) != (root.key is None):
            raise InputError("give a hashable key to the root and to every step, or to none")
