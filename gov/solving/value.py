"""Expected value: the chance that a finished draft is right."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gov.errors import InputError
from gov.search.calibration import Calibration
from gov.search.drafting import Draft
from gov.search.signals import claim_signals, signals
from gov.solving.checks import CHECKS, Check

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
        if not self.passes(question, draft):
            chance *= _FAILED_CHECK
        return min(max(chance, 1e-6), _SUREST)

    def passes(self, question: str, draft: Draft) -> bool:
        return all(check(question, draft.text, draft.answer or "") for check in self.checks)

    def doubt(self, entropy: float, surprise: float) -> float:
        """The log-odds that a reply has lost on its claims so far. It never wins them back."""
        weights = {} if self.function else self.calibration.weights
        lost = claim_signals(entropy, surprise).items()
        return -sum(min(weights.get(name, 0), 0) * signal for name, signal in lost)
