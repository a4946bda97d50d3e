"""The methods by name, and the labels that give one its settings."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from gov.errors import InputError
from gov.evaluation import ablations, governed
from gov.evaluation.attempts import Method
from gov.evaluation.baselines import single, voting
from gov.evaluation.baselines.game24 import RandomMoves
from gov.evaluation.baselines.tree_of_thoughts import TreeOfThoughts
from gov.settings import Settings

METHODS: dict[str, type[Method]] = {
    "gov": governed.Governed,
    "depth-only": ablations.DepthOnly,
    "breadth-only": ablations.BreadthOnly,
    "random-gate": ablations.RandomGate,
    "root-only": ablations.RootOnly,
    "claims-only": ablations.ClaimsOnly,
    "no-values": ablations.NoValues,
    "no-checks": ablations.NoChecks,
    "logprobs-only": ablations.LogprobsOnly,
    "alone": ablations.Alone,
    "decompose": governed.Decomposed,
    "fixed-depth": governed.FixedDepth,
    "cot": single.ChainOfThought,
    "sc": voting.SelfConsistency,
    "asc": voting.AdaptiveConsistency,
    "asc+": voting.ScoredAdaptiveConsistency,
    "deepconf": voting.DeepConf,
    "tot": TreeOfThoughts,
    "direct": single.Direct,
    "random": RandomMoves,
}


def method_of(label: str) -> Method:
    """Return the method that is written `name` or `name:key=value:key=value`."""
    name, *parts = label.split(":")
    if name not in METHODS:
        raise InputError(f"unknown method {name!r}; known: {', '.join(METHODS)}")
    pairs = (part.partition("=") for part in parts)
    return METHODS[name](**{key: _number_or_text(value) for key, _, value in pairs})


def rates_from(label: str) -> str | None:
    """Return the label of the run whose gate this one imitates, if it does."""
    name, colon, values = label.partition(":")
    return f"gov{colon}{values}" if METHODS[name] is ablations.RandomGate else None


def parse_labels(labels: str | Iterable[str], sweep: bool, settings: Settings) -> list[str]:
    """Return the labels to run, in order and each once, or raise if any is unusable."""
    chosen: list[str] = []
    for label in labels.split(",") if isinstance(labels, str) else labels:
        if label := label.strip().lower():
            budgets = METHODS[label].sweep if sweep and label in METHODS else ()
            chosen += [label, *(f"{label}:{budget}" for budget in budgets)]
    for label in chosen:
        method_of(label).settings(settings)
    return list(dict.fromkeys(each for own in chosen for each in (rates_from(own), own) if each))


def _number_or_text(value: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    return value
