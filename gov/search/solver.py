"""Sets one question's search up from the settings, and records how it went."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gov.answers import conclusion
from gov.backends.protocol import Codec
from gov.governors.budget import Ledger
from gov.governors.depth import DepthGovernor
from gov.search.checks import CHECKS, Check
from gov.search.drafting import Writer
from gov.search.loop import expand
from gov.search.needs import Search
from gov.search.solve import Branch, Solve
from gov.search.trace import Share, Trace, Usage, snapshot
from gov.search.tree import Tree
from gov.search.value import ValueFunction, Valuer
from gov.settings import Settings

Extractor = Callable[[str], str | None]


@dataclass(frozen=True)
class Solver:
    settings: Settings
    codec: Codec
    identity: Mapping[str, str]
    extract: Extractor | None = None
    value: ValueFunction | None = None
    checks: Sequence[Check] = CHECKS

    @property
    def valuer(self) -> Valuer:
        return Valuer(self.settings.calibration, self.checks, self.value)

    def writer(self, question: str) -> Writer:
        prompt, options = self.settings.prompt.encode(question, self.codec), self.settings.search
        return Writer(self.codec, prompt, options.draft_tokens, options.repair, self._answer)

    def _answer(self, reply: str) -> str | None:
        if self.extract:
            return None if (answer := self.extract(reply)) is None else str(answer)
        if pattern := self.settings.search.answer_pattern:
            return ["", *re.findall(pattern, reply)][-1].strip() or None
        return conclusion(reply)


class Run:
    """One question under both governors."""

    def __init__(self, solver: Solver, question: str, ledger: Ledger) -> None:
        self._solver, self._question, self.ledger = solver, question, ledger
        self.writer = solver.writer(question)
        self.task = Solve(question, self.writer, solver.valuer, solver.settings, ledger)
        self.tree = Tree(question, Branch(), ledger)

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
        return self._trace(
            answer=best.answer,
            text=best.text.strip(),
            status="confident" if sure else "unresolved",
            stop=stop,
            votes=[Share(answer=c.answer, share=p, drafts=len(c.ballots)) for c, p in standings],
            path=[node.id for node in holders[-1].line],
            nodes=snapshot(self.tree),
            rejected=self.tree.rejected,
        )

    def failure(self, error: Exception) -> Trace:
        stop = f"{type(error).__name__}: {error}"
        return self._trace(answer=None, text="", status="failed", stop=stop)

    def _trace(self, **outcome: object) -> Trace:
        usage = Usage(
            prompt_tokens=len(self.writer.prompt),
            generated_tokens=self.ledger.tokens,
            seconds=self.ledger.seconds,
            governor_seconds=self.ledger.governor_seconds,
        )
        setup = {"config": self._solver.settings.flat(), "backend": dict(self._solver.identity)}
        return Trace.model_validate(
            {"question": self._question, "usage": usage, **setup, **outcome}
        )
