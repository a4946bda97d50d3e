"""The governed search with one part swapped out. Only evaluation can reach these stand-ins."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gov.backends.protocol import Generation, Token
from gov.backends.sampling import head_entropy
from gov.governors.depth import DepthDecision, DepthGovernor
from gov.governors.selection import Rejection, Selection, Siblings
from gov.search.driver import Select
from gov.search.needs import Search, T
from gov.solving.solver import Solver

ABLATIONS = (
    "depth-only",
    "breadth-only",
    "random-gate",
    "root-only",
    "claims-only",
    "no-values",
    "no-checks",
    "logprobs-only",
)


@dataclass
class _BlindGate:
    """Descends by chance: `rates` are for the root and for the nodes below it."""

    real: DepthGovernor
    rates: tuple[float, float]
    dice: random.Random

    def decide(self, entropy: float, depth: int, trend: Sequence[float] = ()) -> DepthDecision:
        doubt = self.dice.random() < self.rates[depth > 0]
        return replace(self.real.decide(float(doubt), depth), entropy=entropy)


@dataclass
class _RootGate:
    real: DepthGovernor

    def decide(self, entropy: float, depth: int, trend: Sequence[float] = ()) -> DepthDecision:
        return self.real.decide(entropy, self.real.max_depth if depth else 0)


def gate(name: str, real: DepthGovernor, rates: tuple[float, float], seed: int) -> Any:
    if name in ("breadth-only", "random-gate"):
        return _BlindGate(real, rates if name == "random-gate" else (1, 1), random.Random(seed))
    return _RootGate(real) if name == "root-only" else real


def selector(name: str, solver: Solver, embed: Any) -> Select:
    breadth = solver.settings.breadth
    if name == "depth-only":
        return lambda nodes: [_first_come(node, breadth.max_breadth) for node in nodes]
    if name == "claims-only":
        return partial(breadth.select_many, embed=lambda texts: np.ones((len(texts), 1)))
    return partial(breadth.select_many, embed=embed)


def _first_come(node: Siblings, cap: int) -> Selection:
    room, indices = cap - len(node.existing), list(range(len(node.texts)))
    reasons = dict.fromkeys(indices[room:], Rejection("max_breadth"))
    return Selection(kept=indices[:room], dropped=indices[room:], reasons=reasons)


def without_part(name: str, solver: Solver) -> Solver:
    settings = solver.settings
    if name == "no-values":
        flat = settings.changed(calibration={"weights": {}, "bias": -0.5})
        return replace(solver, settings=flat, value=None)
    if name == "no-checks":
        return replace(solver, settings=settings.changed(repair=False), checks=())
    return solver


def with_top_logprobs_only(search: Search[T]) -> Search[T]:
    """Show `search` what a model server would: the tail's mass counts as one more token."""
    answers: Any = None
    while True:
        try:
            answers = yield search.send(answers)
        except StopIteration as finished:
            result: T = finished.value
            return result
        for answer in answers:
            if isinstance(answer, Generation):
                start = len(answer.request.prefix)
                answer.tokens = [*answer.tokens[:start], *map(_from_head, answer.tokens[start:])]


def _from_head(token: Token) -> Token:
    if source := token.source:
        return token._replace(source=source._replace(entropy=head_entropy(source.logprobs)))
    return token
