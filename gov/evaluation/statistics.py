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
    """With Wilson's interval."""
    from scipy.stats import binomtest

    interval = binomtest(round(float(correct.sum())), len(correct)).proportion_ci(method="wilson")
    return Estimate(float(correct.mean()), float(interval.low), float(interval.high))


def paired_difference(ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    return _estimate(_means((ours - theirs)[None])[:, 0])


def token_ratio(ours: Curve, theirs: Sequence[Curve], target: np.ndarray) -> Ratio | None:
    """The tokens that the best of `theirs` needs for the accuracy of `target`, over ours.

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
    """A point's accuracy less the best of `theirs` at its tokens; None if none spends as much."""
    return pooled_gain([(point, theirs)])


def pooled_gain(runs: Sequence[tuple[Curve, Sequence[Curve]]]) -> Estimate | None:
    """That gain over several runs, weighted by problems. Runs of one size are resampled alike."""
    gains = [gain for run in runs if (gain := _gains(*run)) is not None]
    sizes = [point.correct.shape[1] for point, _ in runs]
    return _estimate(np.average(gains, 0, sizes)) if len(gains) == len(runs) else None


def _gains(point: Curve, theirs: Sequence[Curve]) -> np.ndarray | None:
    accuracies, tokens = _frontier(point)
    others = [_frontier(curve) for curve in theirs]
    if not any(spent[0, 0] <= tokens[0, 0] <= spent[0, -1] for _, spent in others):
        return None
    reached = [
        [np.interp(at, x, y, left=0) for at, x, y in zip(tokens[:, 0], spent, got, strict=True)]
        for got, spent in others
    ]
    gains: np.ndarray = accuracies[:, 0] - np.max(reached, 0)
    return gains


def _means(table: np.ndarray) -> np.ndarray:
    """Each row's mean: first as it is, then in each resample. The same ones in every call."""
    random, count = np.random.default_rng(0), table.shape[1]
    resampled = (table[:, random.integers(count, size=count)].mean(1) for _ in range(_RESAMPLES))
    return np.array([table.mean(1), *resampled])


def _estimate(values: np.ndarray) -> Estimate:
    return Estimate(float(values[0]), *map(float, np.percentile(values[1:], [2.5, 97.5])))


def _frontier(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """The best accuracy so far, and log tokens, by rising tokens."""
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
