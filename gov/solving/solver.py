"""Sets one question's search up from the settings, and records how it went."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from gov.answers import answer_of
from gov.backends.protocol import Codec
from gov.governors.budget import Ledger
from gov.governors.depth import DepthGovernor
from gov.search.drafting import Draft, Writer
from gov.search.loop import expand
from gov.search.model import Model
from gov.search.needs import Search
from gov.search.run import GovernedRun
from gov.search.trace import Share, Trace
from gov.search.tree import Tree
from gov.settings import Settings
from gov.solving.checks import CHECKS, Check
from gov.solving.task import Branch, Solve
from gov.solving.value import ValueFunction, Valuer

Extractor = Callable[[str], str | None]


@dataclass(frozen=True)
class Solver:
    settings: Settings
    codec: Codec
    identity: Mapping[str, str]
    extract: Extractor | None = None
    value: ValueFunction | None = None
    checks: Sequence[Check] = CHECKS
    labels: tuple[str, ...] = ()

    @property
    def valuer(self) -> Valuer:
        return Valuer(self.settings.calibration, self.checks, self.value)

    def model(self) -> Model:
        return Model(self.codec, self.settings.sampling, self.settings.seed)

    def writer(self, question: str) -> Writer:
        prompt, options = self.settings.prompt.encode(question, self.codec), self.settings.search
        extract = partial(self.answer, question)
        return Writer(self.codec, prompt, options.draft_tokens, options.repair, extract)

    def answer(self, question: str, reply: str) -> str | None:
        if self.extract:
            return None if (answer := self.extract(reply)) is None else str(answer)
        if pattern := self.settings.search.answer_pattern:
            return ["", *re.findall(pattern, reply)][-1].strip() or None
        return answer_of(reply, question, self.labels)


class Run(GovernedRun[Branch]):
    """One question under both governors."""

    kind = "solve"

    def __init__(self, solver: Solver, question: str, ledger: Ledger) -> None:
        self._solver, self.writer = solver, solver.writer(question)
        tree = Tree(question, Branch(Draft((), halted=True)), ledger)
        super().__init__(tree, solver.settings.flat(), solver.identity)
        self.task = Solve(question, self.writer, solver.valuer, solver.settings, ledger)

    @property
    def prompt_tokens(self) -> int:
        return len(self.writer.prompt)

    def search(self, depth: DepthGovernor) -> Search[Trace]:
        yield from expand(self.task, self.tree, depth)
        standings, root = self.task.standings(), self.tree.root
        best = standings[0][0].best if standings else self.task.best_without_answer()
        if root.reason == "confident" and standings:
            # Low entropy ends the search, but a profile's weights may still expect a wrong answer.
            weighed = self._solver.settings.calibration.weights or self._solver.value
            stop, sure = "executed", not weighed or standings[0][1] >= 0.5
        elif self.task.decided:
            stop, sure = "decided", True
        else:
            stop, sure = self.ledger.exhausted or ("undecided" if standings else "no_answer"), False
        holders = [node for node in self.tree.nodes if node.state.draft is best]
        return self._grown(
            answer=best.answer,
            text=best.text.strip(),
            status="confident" if sure else "unresolved",
            stop=stop,
            votes=[Share(answer=c.answer, share=p, drafts=len(c.ballots)) for c, p in standings],
            path=[node.id for node in holders[-1].line],
        )
