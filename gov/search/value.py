"""Expected value: the chance that a finished draft is right."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gov.errors import InputError
from gov.search.calibration import Calibration
from gov.search.checks import CHECKS, Check
from gov.search.drafting import Draft
from gov.search.signals import signals

ValueFunction = Callable[[str, str], float]  # question and reply to a number from 0 to 1
_FAILED_CHECK = 0.02
_SUREST = 0.995  # no draft is beyond being outvoted


@dataclass(frozen=True)
class Valuer:
    calibration: Calibration
    checks: Sequence[Check] = CHECKS
    function: ValueFunction | None = None  # stands in for the profile's weights

    def __call__(self, question: str, draft: Draft) -> float:
        if self.function:
            chance = float(self.function(question, draft.text))
            if not 0 <= chance <= 1:
                raise InputError(f"a value function must return a number from 0 to 1, not {chance}")
        else:
            log_odds = self.calibration.log_odds(signals(question, draft.tokens))
            chance = (1 + math.tanh(log_odds / 2)) / 2
        if not all(check(question, draft.text, draft.answer or "") for check in self.checks):
            chance *= _FAILED_CHECK
        return min(max(chance, 1e-6), _SUREST)
