"""The `solve` task: sampled replies run down the tree a step at a time, until they leave it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gov.answers import equivalent, extract
from gov.backends.protocol import Token, text_of
from gov.backends.sampling import derive_seed
from gov.governors.budget import Ledger
from gov.search.drafting import Draft, Writer
from gov.search.loop import Task
from gov.search.needs import Search, together
from gov.search.signals import claim_tokens
from gov.search.tree import Candidate, Node, Plan
from gov.settings import Settings
from gov.solving.drawing import Drawer
from gov.solving.stepping import next_step_end
from gov.solving.value import Valuer
from gov.solving.vote import Ballot, Camp, chances

_PATIENCE = 3  # times max_breadth: draws with no new plan, after which the tree has shown all
_ANSWERLESS = 3  # drafts, none with a short answer, after which there is nothing to vote on
_AFFORDABLE = 0.9  # of the shortest plan: with fewer tokens left, a new one would be cut off
_LEEWAY = 1.0  # log-odds that a reply may fall behind the surest one before it is abandoned


@dataclass
class Branch:
    draft: Draft  # the reply as far as it is written
    end: int = 0  # its tokens up to the end of this node's step
    seed: int | None = None  # of the draw that writes it; the root's plan is greedy
    offered: int = 0  # its tokens whose steps have been candidates for this node's children


class Solve(Task[Branch]):
    floor = 0.01  # a step whose numbers the model itself finds less likely is not followed
    all_needed = False

    def __init__(
        self, question: str, writer: Writer, valuer: Valuer, settings: Settings, ledger: Ledger
    ) -> None:
        self._question, self._valuer = question, valuer
        self._settings, self._ledger = settings, ledger
        self._prompt, self._drawer = writer.prompt, Drawer(writer, settings.sampling, valuer.doubt)
        self._values: dict[Draft, float | None] = {}  # each plan's; None if it has no answer
        self._arrivals = Counter[Draft]()  # draws that ended in a node which executes the plan
        self._draws = self._fruitful = 0  # so far, and when the last plan was made
        self._last: Candidate[Branch] | None = None  # the latest step of the draw under way

    def draft(self, nodes: Sequence[Node[Branch]]) -> Search[list[Plan]]:
        return together(self._plan(node.state) for node in nodes)

    def choose(self, uncertain: Sequence[Node[Branch]]) -> list[Node[Branch]]:
        """Where the draw under way has got to, or else the root for a new one."""
        if self._last and (node := self._follow(self._last)):
            return [node]
        self._last = None
        if (
            self.decided
            or (len(self._values) >= _ANSWERLESS and not any(self._values.values()))
            or self._draws - self._fruitful >= _PATIENCE * self._settings.breadth.max_breadth
            or self._ledger.tokens_left < _AFFORDABLE * self._shortest_plan()
        ):
            return []
        return list(uncertain[:1])

    def propose(self, node: Node[Branch]) -> Search[list[Candidate[Branch]]]:
        """The draw's next step, and the plan's own until that has become a child."""
        if self._last:
            so_far = self._last.state
        else:
            seed = derive_seed(self._settings.seed, self._prompt, (), self._draws)
            so_far, self._draws = Branch(Draft((), halted=True), 0, seed), self._draws + 1
        draft = yield from self._drawer.write_step(so_far.draft, so_far.end, so_far.seed or 0)
        end = next_step_end(draft, so_far.end)
        step = draft.tokens[so_far.end : end]
        self._last = None
        if text := text_of(step).strip():
            likely = math.exp(sum(token.logprob for token in claim_tokens(step)))
            sound = end is not None and not self._drawer.abandons(draft.tokens[:end])
            state = Branch(draft, so_far.end + len(step), so_far.seed)
            self._last = Candidate(text, state, likely if sound else 0.0)
        return [candidate for candidate in (_own_step(node), self._last) if candidate]

    def standings(self) -> list[tuple[Camp, float]]:
        """Draws that end in one plan share the rest of its steps, so each counts for less."""
        return chances(
            Ballot(draft, value / (1 - value), math.sqrt(1 + self._arrivals[draft]))
            for draft, value in self._values.items()
            if value is not None
        )

    @property
    def decided(self) -> bool:
        return any(chance >= self._settings.search.confidence for _, chance in self.standings())

    def best_without_answer(self) -> Draft:
        return max(self._values, key=lambda draft: draft.finished)

    def _plan(self, branch: Branch) -> Search[Plan]:
        if branch.draft not in self._values:
            branch.draft = yield from self._drawer.write_rest(branch.draft, branch.seed)
            self._weigh(branch.draft)
        draft, closed = branch.draft, None
        rest = draft.tokens[branch.end :]
        nats, score = self._valuer.calibration.measure(rest, branch.end)
        if extract(text_of(draft.tokens[: branch.end])) is not None or not text_of(rest).strip():
            closed = "answer" if draft.finished else "truncated"
        # The little entropy of a plan that was given up says nothing of how it would have ended.
        if draft.halted and (closed or score <= self._settings.depth.entropy_threshold):
            closed = "abandoned"
        return Plan(rest, nats, score, draft.answer, self._values[draft], closed)

    def _weigh(self, draft: Draft) -> None:
        self._values[draft], self._fruitful = None, self._draws
        if draft.answer is not None:
            self._values[draft] = self._valuer(self._question, draft)
            if self._valuer.passes(self._question, draft):
                self._drawer.tighten(draft.tokens, _LEEWAY)

    def _follow(self, step: Candidate[Branch]) -> Node[Branch] | None:
        """A draw goes on below the sibling that it repeats, where the depth governor descends."""
        if not (step.value and step.parent and (twin := step.repeats)):
            return None
        if twin.parent is not step.parent:  # it only restated what is above it
            return step.parent
        if twin.descend:
            return twin
        said, plan = extract(step.state.draft.text), twin.state.draft
        agrees = said is None or equivalent(said, extract(plan.text) or "")
        self._arrivals[plan] += step.merged and agrees and twin.reason in ("confident", "answer")
        return None

    def _shortest_plan(self) -> int:
        return min((len(draft.tokens) for draft in self._values if draft.finished), default=0)


def _own_step(node: Node[Branch]) -> Candidate[Branch] | None:
    """The first step of the node's plan, or the next if that only restated what is above it."""
    branch, start = node.state, max(node.state.offered, node.state.end)
    if any(child.state.draft is branch.draft for child in node.children):
        return None
    step: Sequence[Token] = branch.draft.tokens[start : next_step_end(branch.draft, start) or start]
    if not (text := text_of(step).strip()):
        return None
    branch.offered = start + len(step)
    return Candidate(text, Branch(branch.draft, branch.offered, branch.seed))
