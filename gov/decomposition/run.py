"""Plans a task, executes the plan's leaves, and has each parent integrate its parts."""

from collections.abc import Callable

from gov.decomposition.parts import Part, PartNode, background, given, in_order, needs
from gov.decomposition.prompts import ATTEMPT, SPLIT, brief
from gov.decomposition.task import Decompose
from gov.decomposition.worker import Done, Worker
from gov.errors import InputError
from gov.governors.budget import Ledger
from gov.governors.depth import DepthGovernor
from gov.search.loop import expand
from gov.search.needs import Search
from gov.search.prompt import check_question
from gov.search.run import GovernedRun
from gov.search.trace import Trace, TraceNode
from gov.search.tree import Tree
from gov.solving.solver import Solver

Executor = Callable[[str, dict[str, str]], str]  # a leaf, and the results that it needs by part
_AT_ONCE = 7  # results that a parent integrates


class Decomposition(GovernedRun[Part]):
    kind = "decompose"

    def __init__(
        self,
        solver: Solver,
        task: str,
        ledger: Ledger,
        execute: Executor | None = None,
        plan_only: bool = False,
    ) -> None:
        check_question(task)
        config = solver.settings.flat() | {"max_tokens": ledger.budget.max_tokens}
        super().__init__(Tree(task, Part(), ledger), config, solver.identity)
        self._solver, self._execute, self._plan_only = solver, execute, plan_only
        self.worker = Worker(solver)
        for kind in (ATTEMPT, SPLIT):  # a task that is too long is refused before any work
            kind.encode(brief(task), solver.codec)
        self.task = Decompose(self.worker, solver.settings, self.tree)

    @property
    def prompt_tokens(self) -> int:
        return self.worker.model.prompt_tokens

    def record(self, node: PartNode) -> TraceNode:
        own = {"result": node.state.result, "needs": [need.id for need in needs(node)]}
        return super().record(node).model_copy(update=own)

    def search(self, depth: DepthGovernor) -> Search[Trace]:
        yield from expand(self.task, self.tree, depth)
        root, nodes = self.tree.root, self.tree.nodes
        sure = all(node.reason == "confident" for node in nodes if not node.children)
        if not self._plan_only:
            yield from self._resolve(root)
            sure &= all(node.state.sure for node in nodes) and not self.worker.clipped
        text, whole, attempt = root.state.result, root.state.whole, root.state.attempt
        if not whole and attempt and attempt.finished and not self._plan_only:
            text, whole = attempt.text.strip(), True  # the parts could not be integrated
        return self._grown(
            answer=self._solver.answer(root.text, text) if text and whole else None,
            text=text or "",
            status="confident" if sure else "unresolved",
            stop=self._stop(sure),
        )

    def _stop(self, sure: bool) -> str:
        if not sure and (short := self.ledger.exhausted or (self.task.starved and "max_tokens")):
            return short
        if self.task.opinion:
            return "opinion"
        if self._plan_only:
            return "planned"
        if not self.tree.root.children:
            return "executed" if sure else "indivisible"
        return "integrated" if sure else "unresolved_parts"

    def _resolve(self, node: PartNode) -> Search[None]:
        """Without a result that it needs, a part is not run and has none itself."""
        yield from in_order(node.children, self._resolve)
        inputs = node.children or given(node)
        done = [(part.text, part.state.result) for part in inputs if part.state.result is not None]
        if len(done) < len(inputs) or self.ledger.halted:
            return
        if self._execute and not node.children:
            result = self._execute(node.text, dict(done))
            if not isinstance(result, str):
                raise InputError(f"execute must return text, not {type(result).__name__}")
            node.state.result = result
            node.state.whole = node.state.sure = True
            return
        while node.children and len(done) > _AT_ONCE:
            yield from self._write(node, done[:_AT_ONCE])
            if (stage := node.state.result) is None:
                return
            done = [("The parts before these:", stage), *done[_AT_ONCE:]]
        yield from self._write(node, done)

    def _write(self, node: PartNode, done: Done) -> Search[None]:
        """A leaf whose inputs are as they were at its attempt costs nothing more."""
        draft = yield from self.worker.attempt(node.text, background(node), done)
        # What a model wrote before it looped or ran on too long is still of use to the others.
        usable = draft.finished or self.ledger.tokens_left
        node.state.result, node.state.whole = draft.text.strip() if usable else None, draft.finished
        # Integrating prose rewords much, so only its being whole is asked of it.
        node.state.sure = draft.finished and (
            bool(node.children) or self.task.within_threshold(draft.tokens)
        )
