"""What a profile knows about one model on one kind of task."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field

from gov.backends.protocol import Token
from gov.governors.depth import DEFAULT_THRESHOLD
from gov.kinds.protocol import Kind
from gov.kinds.signals import mean_entropy, summed_entropy
from gov.util.validated import Validated

SCORES = (0.1, DEFAULT_THRESHOLD, 0.5)  # the ends of the threshold's range, and its default


def _rising(knots: tuple[float, float, float]) -> tuple[float, float, float]:
    if not 0 < knots[0] < knots[1] < knots[2]:
        raise ValueError(f"knots must be three rising numbers above 0, not {knots}")
    return knots


Knots = Annotated[tuple[float, float, float], AfterValidator(_rising)]  # nats that map to SCORES


def _claim_entropy(tokens: Sequence[Token], kind: Kind) -> float:
    # Wording counts a little, so that a plan with no claims is not taken for certain.
    claims = summed_entropy(kind.claim_tokens(tokens))
    return claims + 0.1 * (summed_entropy(tokens) - claims)


# Each folds a plan's tokens into nats.
ESTIMATORS: dict[str, Callable[[Sequence[Token], Kind], float]] = {
    "mean": lambda tokens, _: mean_entropy(tokens),
    "sum": lambda tokens, _: summed_entropy(tokens),
    "claims": _claim_entropy,
}


class Calibration(Validated):
    estimator: Literal["mean", "sum", "claims"] = "claims"
    knots: Knots | None = None
    bias: float = -1.0  # with no weights, a few agreeing drafts decide a vote
    weights: dict[str, float] = Field(default_factory=dict)

    def measure(self, tokens: Sequence[Token], kind: Kind, before: int = 0) -> tuple[float, float]:
        """Return a plan's entropy in nats, and on the threshold's scale.

        The scale is that of whole replies. A plan that follows `before` tokens would pass for
        confident just by being short, so its sum is taken at the whole reply's length.
        """
        nats, knots = ESTIMATORS[self.estimator](tokens, kind), self.knots or SCORES
        whole = nats if self.estimator == "mean" else nats * (1 + before / max(len(tokens), 1))
        if whole > knots[-1]:
            return nats, SCORES[-1] * whole / knots[-1]
        return nats, float(np.interp(whole, (0, *knots), (0, *SCORES)))

    def log_odds(self, signals: Mapping[str, float]) -> float:
        return self.bias + sum(weight * signals[name] for name, weight in self.weights.items())


def knots_from(nats: Sequence[float], operating_point: float) -> tuple[float, float, float]:
    """Spread the threshold's range over the root drafts that were seen."""
    middle = max(operating_point, 1e-3)
    low, high = map(float, np.quantile(nats, [0.05, 0.9]))
    low, high = min(max(low, middle / 10), middle * 0.9), max(high, middle * 1.1)
    return round(low, 5), round(middle, 5), round(high, 5)
