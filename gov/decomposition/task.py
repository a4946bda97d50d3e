"""The `decompose` task: attempt it, and split it into parts while the attempt is uncertain."""

from collections.abc import Sequence

from gov.backends.protocol import Token
from gov.decomposition.parts import Part, PartNode, background, given, in_order
from gov.decomposition.prompts import OPINION, Listed
from gov.decomposition.worker import Worker
from gov.search.loop import Task
from gov.search.needs import Search
from gov.search.tree import Candidate, Plan, Tree
from gov.settings import Settings

_GLANCE = 128  # tokens, after which an attempt that is over the threshold has shown enough
_SPLIT_TOKENS = 350  # about what a list, its parts' attempts and their integration take
_OWED_TOKENS = 48  # kept back for each node, to execute or integrate it


class Decompose(Task[Part]):
    floor = None
    all_needed = True

    def __init__(self, worker: Worker, settings: Settings, tree: Tree[Part]) -> None:
        self._worker, self._tree = worker, tree
        self._calibration = settings.decompose.calibration
        self._threshold = settings.depth.entropy_threshold
        self._asked: set[PartNode] = set()
        self.opinion = False  # the model holds that the whole task has no right answer
        self.starved = False  # an uncertain node was left whole for lack of tokens

    def draft(self, nodes: Sequence[PartNode]) -> Search[list[Plan]]:
        return in_order(nodes, self._attempt)

    def choose(self, uncertain: Sequence[PartNode]) -> list[PartNode]:
        """Level by level, the most uncertain first, as far as the budget can also finish them."""
        waiting = [node for node in uncertain if node not in self._asked]
        waiting.sort(key=lambda node: (node.depth, -node.plan.entropy))
        spare = self._tree.ledger.tokens_left - _OWED_TOKENS * len(self._tree.nodes)
        chosen = waiting[: max(spare // _SPLIT_TOKENS, 0)]
        self._asked.update(chosen)
        self.starved = len(chosen) < len(waiting)
        return chosen

    def propose(self, node: PartNode) -> Search[list[Candidate[Part]]]:
        if node.parent and len(joined := node.text.split("\n")) > 1:  # they were regrouped
            in_turn = [Listed(text, list(range(place))) for place, text in enumerate(joined)]
            return node.state.candidates(in_turn)
        parts, reply = yield from self._worker.split(node.text, background(node), insist=False)
        if not parts and not node.parent:
            # The model calls most tasks one step. Its word is taken for a part, where wording
            # alone can keep entropy up for ever, but not for the whole.
            self.opinion = reply.startswith(OPINION)
            if not self.opinion:
                parts, _ = yield from self._worker.split(node.text, None, insist=True)
        return node.state.candidates(parts)

    def within_threshold(self, tokens: Sequence[Token]) -> bool:
        return self._calibration.measure(tokens)[1] <= self._threshold

    def _attempt(self, node: PartNode) -> Search[Plan]:
        """Until the parts that it needs have results, their attempts stand in."""

        def shown_enough(_text: str, tokens: Sequence[Token]) -> bool:
            return len(tokens) >= _GLANCE and not self.within_threshold(tokens)

        done = [(need.text, need.state.attempt.text) for need in given(node) if need.state.attempt]
        draft = yield from self._worker.attempt(node.text, background(node), done, shown_enough)
        node.state.attempt = draft
        nats, score = self._calibration.measure(draft.tokens)
        cut_off = not draft.finished and score <= self._threshold
        return Plan(draft.tokens, nats, score, draft.answer, None, "truncated" if cut_off else None)
