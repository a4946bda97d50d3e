"""Expected value: the chance that a finished draft is right."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from gov.errors import InputError
from gov.kinds.protocol import Kind
from gov.search.calibration import Calibration
from gov.search.sampler import Draft

ValueFunction = Callable[[str, str], float]  # from a question and a reply to a number from 0 to 1
_FAILED_CHECK = 0.02
_SUREST = 0.995  # no draft is beyond being outvoted


@dataclass(frozen=True)
class Scorer:
    kind: Kind
    calibration: Calibration
    passes_checks: Callable[[str, Draft], bool]
    function: ValueFunction | None = None  # stands in for the profile's weights

    def __call__(self, question: str, draft: Draft) -> float:
        """Return the chance that `draft` is right, which is never exactly 0 or 1."""
        if self.function:
            chance = float(self.function(question, draft.text))
            if not 0 <= chance <= 1:
                raise InputError(f"a value function must return a number from 0 to 1, not {chance}")
        else:
            log_odds = self.calibration.log_odds(self.kind.signals(question, draft.tokens))
            chance = (1 + math.tanh(log_odds / 2)) / 2
        if not self.passes_checks(question, draft):
            chance *= _FAILED_CHECK
        return min(max(chance, 1e-6), _SUREST)
