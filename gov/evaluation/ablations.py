"""The governed search with one part swapped out. Only evaluation can reach these stand-ins."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

from gov.backends.protocol import Generation, Token
from gov.backends.sampling import derive_seed, head_entropy
from gov.data import Problem
from gov.evaluation.attempts import RunOptions
from gov.evaluation.governed import Governed
from gov.governors.budget import Ledger
from gov.governors.depth import DepthDecision, DepthGovernor
from gov.governors.selection import Siblings
from gov.search.coroutines import Search
from gov.search.driver import Select
from gov.search.loop import expand
from gov.search.task import BaseTask
from gov.search.trace import Trace
from gov.settings import Settings
from gov.tasks.context import Context

_IDLE_ENGINE_ROWS = 12  # the CPU engine's cheap rows with AVX-512 VNNI


@dataclass
class _BlindGate:
    """Descends by chance. `rates` are for the root and for the nodes below it."""

    real: DepthGovernor
    rates: tuple[float, float]
    dice: random.Random

    def decide(self, entropy: float, depth: int, trend: Sequence[float] = ()) -> DepthDecision:
        doubt = self.dice.random() < self.rates[depth > 0]
        return replace(self.real.decide(float(doubt), depth), entropy=entropy)


class RandomGate(Governed):
    """The gate descends by chance, as often as the real one did."""

    def search(self, task: BaseTask[Any], settings: Settings, options: RunOptions) -> Search[Trace]:
        dice = random.Random(derive_seed(settings.seed, task.tree.root.text))
        return expand(task, cast(Any, _BlindGate(settings.depth, options.gate_rates, dice)))


class BreadthOnly(RandomGate):
    """The gate always descends, because it is given no rates to imitate."""


class RootOnly(Governed):
    """Only the root is split."""

    def search(self, task: BaseTask[Any], settings: Settings, options: RunOptions) -> Search[Trace]:
        return expand(task, settings.depth.model_copy(update={"max_depth": 1}))


class DepthOnly(Governed):
    """Nothing is merged, and children are taken as they come, up to the cap."""

    def selector(self, select: Select) -> Select:
        def all_distinct(node: Siblings) -> Siblings:
            return replace(node, keys=range(len(node.everything)), values=None, floor=None)

        return lambda nodes: select([all_distinct(node) for node in nodes])


class ClaimsOnly(Governed):
    """No model compares steps. Equal claims or texts merge, and the best steps fill the cap."""

    def selector(self, select: Select) -> Select:
        def keyed(node: Siblings) -> Siblings:
            claims = zip(node.claims or [None] * len(node.everything), node.everything, strict=True)
            return replace(node, keys=node.keys or [claim or text for claim, text in claims])

        return lambda nodes: select([keyed(node) for node in nodes])


class NoValues(Governed):
    """All drafts have the same odds."""

    defaults: ClassVar = Governed.defaults | {"calibration": {"weights": {}, "bias": -0.5}}

    def task(self, problem: Problem, context: Context, ledger: Ledger) -> BaseTask[Any]:
        return super().task(problem, replace(context, value=None), ledger)


class NoChecks(Governed):
    """There is no repair and no check."""

    defaults: ClassVar = Governed.defaults | {"repair": False}

    def task(self, problem: Problem, context: Context, ledger: Ledger) -> BaseTask[Any]:
        return super().task(problem, replace(context, checks=()), ledger)


class _Intercepting(Governed):
    """Calls `before_resuming` on everything that the driver sends to the search."""

    def search(self, task: BaseTask[Any], settings: Settings, options: RunOptions) -> Search[Trace]:
        search, answers = super().search(task, settings, options), None
        while True:
            self.before_resuming(task, answers or [])
            try:
                answers = yield search.send(answers)  # type: ignore[arg-type]
            except StopIteration as finished:
                trace: Trace = finished.value
                return trace

    def before_resuming(self, task: BaseTask[Any], answers: list[Any]) -> None:
        raise NotImplementedError


class LogprobsOnly(_Intercepting):
    """Entropy is what a model server would show: the tail's mass counts as one more token."""

    def before_resuming(self, task: BaseTask[Any], answers: list[Any]) -> None:
        for answer in answers:
            if isinstance(answer, Generation):
                start = len(answer.request.prefix)
                answer.tokens = [*answer.tokens[:start], *map(_from_head, answer.tokens[start:])]


class Alone(_Intercepting):
    """Each problem draws ahead as it would with the engine to itself."""

    defaults: ClassVar = {"draw_ahead": True}

    def before_resuming(self, task: BaseTask[Any], answers: list[Any]) -> None:
        task.ledger.cheap_rows = _IDLE_ENGINE_ROWS


def _from_head(token: Token) -> Token:
    if source := token.source:
        return token._replace(source=source._replace(entropy=head_entropy(source.logprobs)))
    return token
