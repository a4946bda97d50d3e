"""Fits a calibration to labelled drafts. Every figure that it reports is cross-validated."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import mannwhitneyu
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from gov.search.calibration import ESTIMATORS, Calibration, knots_from

_FOLDS = 5
_WANTED = 0.9  # of the root drafts that the gate executes, the share that should be right
_SHARES = np.arange(0.05, 0.71, 0.05)  # of root drafts that it may execute
_FEWEST = 10  # right drafts, and wrong ones, that a fit needs


class Labelled(NamedTuple):
    problem: int
    greedy: bool
    right: bool
    nats: list[float]  # by each estimator
    signals: dict[str, float] | None  # None for a draft with no answer


def fit(drafts: Sequence[Labelled]) -> tuple[Calibration, dict[str, Any]]:
    gate, gate_figures = _fit_gate([draft for draft in drafts if draft.greedy])
    value, value_figures = _fit_value([draft for draft in drafts if draft.signals])
    return Calibration(**gate, **value), gate_figures | value_figures


def _fit_gate(roots: Sequence[Labelled]) -> tuple[dict[str, Any], dict[str, Any]]:
    nats, right = np.array([d.nats for d in roots]), np.array([d.right for d in roots])
    scores, executed = np.zeros(len(roots)), np.zeros(len(roots), bool)
    for fold in range(_FOLDS):
        held = np.arange(len(roots)) % _FOLDS == fold
        column, point = _choose_gate(nats[~held], right[~held])
        scores[held] = np.sort(nats[~held, column]).searchsorted(nats[held, column])
        executed[held] = nats[held, column] <= point
    column, point = _choose_gate(nats, right)
    auroc = _auroc(right, -scores)
    chance = mannwhitneyu(scores[right], scores[~right], alternative="less").pvalue if auroc else 1
    figures = {
        "greedy_right": float(right.mean()),
        "entropy_auroc": auroc,
        "entropy_is_useful": bool(chance < 0.05),
        "executed": int(executed.sum()),
        "executed_wrong": int((executed & ~right).sum()),
    }
    return {
        "estimator": list(ESTIMATORS)[column],
        "knots": knots_from(nats[:, column].tolist(), point),
    }, figures


def _choose_gate(nats: np.ndarray, right: np.ndarray) -> tuple[int, float]:
    """Return the best-separating estimator, and its highest threshold that keeps `_WANTED`."""
    column = int(np.argmax([_auroc(right, -estimate) or 0 for estimate in nats.T]))
    points = np.quantile(nats[:, column], _SHARES)
    safe = [point for point in points if right[nats[:, column] <= point].mean() >= _WANTED]
    return column, float(max(safe, default=points[0]))


def _fit_value(drafts: Sequence[Labelled]) -> tuple[dict[str, Any], dict[str, Any]]:
    signals = [draft.signals or {} for draft in drafts]
    x, right = np.array([[*s.values()] for s in signals]), np.array([d.right for d in drafts], bool)
    folds = np.array([draft.problem % _FOLDS for draft in drafts])
    rarest = min(min(right[folds != f].sum(), (~right[folds != f]).sum()) for f in range(_FOLDS))
    if rarest >= _FEWEST:
        log_odds = np.zeros(len(drafts))
        for fold in range(_FOLDS):
            bias, weights = _regress(x[folds != fold], right[folds != fold])
            log_odds[folds == fold] = bias + x[folds == fold] @ weights
        if (auroc := _auroc(right, log_odds)) and auroc > 0.55:
            bias, weights = _regress(x, right)
            named = dict(zip(signals[0], weights.round(4).tolist(), strict=True))
            return {"bias": round(bias, 4), "weights": named}, {"value_auroc": auroc}
    # No signal helps: every draft gets the same odds, those of the drafts as a whole.
    odds = (right.sum() + 1) / ((~right).sum() + 1)
    return {"bias": round(min(float(np.log(odds)), 0.0), 4)}, {"value_auroc": None}


def _regress(x: np.ndarray, right: np.ndarray) -> tuple[float, np.ndarray]:
    scaler = StandardScaler().fit(x)
    model = LogisticRegression(C=0.1).fit(scaler.transform(x), right)
    weights = model.coef_[0] / scaler.scale_
    return float(model.intercept_[0] - weights @ scaler.mean_), weights


def _auroc(right: np.ndarray, scores: np.ndarray) -> float | None:
    return float(roc_auc_score(right, scores)) if 0 < right.mean() < 1 else None
