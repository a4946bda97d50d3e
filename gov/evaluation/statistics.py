"""Intervals and comparisons. Problems are the unit that is resampled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


class Ratio(NamedTuple):
    value: float
    low: float
    high: float
    accuracy: float  # at which the tokens were compared


class Curve(NamedTuple):
    """One method at several budgets; both are (budgets, problems)."""

    correct: np.ndarray
    tokens: np.ndarray


def accuracy(correct: np.ndarray) -> Estimate:
    """Return the accuracy with Wilson's interval."""
    from scipy.stats import binomtest

    interval = binomtest(round(float(correct.sum())), len(correct)).proportion_ci(method="wilson")
    return Estimate(float(correct.mean()), float(interval.low), float(interval.high))


def paired_difference(ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    return _estimate(_means((ours - theirs)[None])[:, 0])


def token_ratio(ours: Curve, theirs: Sequence[Curve], target: np.ndarray) -> Ratio | None:
    """Return the tokens that the best of `theirs` needs for `target`'s accuracy, over ours.

    Each curve is interpolated in log tokens. A target above either side's best is lowered to it,
    and one below a curve's start costs that start. None if the curves share no accuracy, or if
    all are single points. Where ours is a single point, it may lie above the target.
    """
    if all(len(curve.correct) == 1 for curve in (ours, *theirs)):
        return None
    (accuracies, tokens), *others = (_frontier(curve) for curve in (ours, *theirs))
    best = np.max([reached[:, -1] for reached, _ in others], 0)
    targets = np.minimum(_means(target[None])[:, 0], np.minimum(best, accuracies[:, -1]))
    our_start = accuracies[0, 0] if len(ours.correct) > 1 else 0
    if targets[0] < max(our_start, min(reached[0, 0] for reached, _ in others)):
        return None
    theirs_need = np.min([_needed(*frontier, targets) for frontier in others], 0)
    ratios = np.exp(theirs_need - _needed(accuracies, tokens, targets))
    return Ratio(*_estimate(ratios), accuracy=float(targets[0]))


def gain_at_equal_tokens(point: Curve, theirs: Sequence[Curve]) -> Estimate | None:
    """Return a point's accuracy less the best of `theirs` at its tokens, if any spends as much."""
    accuracies, tokens = _frontier(point)
    others = [_frontier(curve) for curve in theirs]
    if not any(spent[0, 0] <= tokens[0, 0] <= spent[0, -1] for _, spent in others):
        return None
    reached = [
        [np.interp(at, x, y, left=0) for at, x, y in zip(tokens[:, 0], spent, got, strict=True)]
        for got, spent in others
    ]
    return _estimate(accuracies[:, 0] - np.max(reached, 0))


def _means(table: np.ndarray) -> np.ndarray:
    """Return each row's mean, and then its mean in each resample. Resamples are seeded."""
    random, count = np.random.default_rng(0), table.shape[1]
    resampled = (table[:, random.integers(count, size=count)].mean(1) for _ in range(_RESAMPLES))
    return np.array([table.mean(1), *resampled])


def _estimate(values: np.ndarray) -> Estimate:
    return Estimate(float(values[0]), *map(float, np.percentile(values[1:], [2.5, 97.5])))


def _frontier(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """Return the best accuracy so far and the log of the tokens, by rising tokens."""
    accuracies, tokens = np.split(_means(np.concatenate(curve)), 2, axis=1)
    order = tokens.argsort(1)
    best = np.maximum.accumulate(np.take_along_axis(accuracies, order, 1), 1)
    return best, np.log(np.take_along_axis(tokens, order, 1).clip(min=1))


def _needed(accuracies: np.ndarray, tokens: np.ndarray, targets: np.ndarray) -> np.ndarray:
    needed = np.full(len(targets), np.inf)
    for row, target in enumerate(targets):
        if (first := accuracies[row].searchsorted(target)) < accuracies.shape[1]:
            span = slice(max(first - 1, 0), first + 1)
            needed[row] = np.interp(target, accuracies[row, span], tokens[row, span])
    return needed
