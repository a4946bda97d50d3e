"""The `solve` task: a wide set of samples moves down the tree, one step at a time.

At an uncertain node each sample writes its next step. A step that the breadth governor keeps
becomes a child, and the rest of its sample is that child's plan. A sample whose step was merged
goes on below the child that it repeats, or adds its vote to that child's if it was executed.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gov.backends.protocol import text_of
from gov.governors.budget import Ledger
from gov.governors.selection import Siblings
from gov.kinds.signals import surprise
from gov.search.coroutines import Search
from gov.search.sampler import Draft
from gov.search.task import BaseTask
from gov.search.trace import Share, Trace
from gov.search.tree import Candidate, Node, Plan, Tree
from gov.search.vote import Tally, Vote, chances
from gov.tasks.context import Context
from gov.tasks.solve.samples import GREEDY_SAMPLE, Samples
from gov.tasks.solve.steps import StepRule

_PATIENCE = 3  # times max_breadth: samples with no new plan, after which the search ends
_ANSWERLESS = 3  # plans, none with a short answer, after which there is nothing to vote on


@dataclass(frozen=True)
class Position:
    """A place in a sample, after its first `end` tokens."""

    sample: int
    end: int = 0


class Solve(BaseTask[Position]):
    name = "solve"
    floor = 0.01  # a step whose claims the model itself finds less likely is not followed

    def __init__(self, context: Context, question: str, ledger: Ledger) -> None:
        self.sampler = context.sampler(question)
        super().__init__(Tree(question, Position(GREEDY_SAMPLE), ledger), *context.setup)
        self._question, self._kind, self._settings = question, context.kind, context.settings
        self._context, self._scorer = context, context.scorer
        self._samples = Samples(self.sampler, context.settings, ledger)
        self._values: dict[int, float | None] = {}  # of each plan's sample; None with no answer
        self._support = Counter[int]()  # other samples that ended in each plan
        self._waiting: dict[Node[Position], list[Position]] = defaultdict(list)
        self._proposed: list[Candidate[Position]] = []
        self._started_at_last_plan = 0

    @property
    def prompt_tokens(self) -> int:
        return len(self.sampler.prompt)

    @property
    def best(self) -> Draft:
        """The best draft of the leading answer, or a finished one if no draft has an answer."""
        if standings := self._standings():
            return standings[0][0].best
        # If the search was cut short, a sample that ran ahead may be the only finished draft.
        drafts = [*(self._samples[number] for number in self._values), *self.sampler.drafts]
        return max(drafts, key=lambda draft: draft.finished)

    def draft(self, nodes: Sequence[Node[Position]]) -> Search[list[Plan]]:
        numbers = [node.state.sample for node in nodes]

        def decided() -> bool:
            self._score([number for number in numbers if self._samples[number].finished])
            return self._decided

        self._samples.live = [each.state.sample for each in self._proposed if each.repeats]
        yield from self._samples.generate(dict.fromkeys(numbers), decided)
        self._score(numbers)
        return [self._plan(node.state) for node in nodes]

    def choose(self, new: Sequence[Node[Position]]) -> list[Node[Position]]:
        """Return the nodes at which samples are waiting, or else the root with new samples."""
        for candidate in self._proposed:
            self._route(candidate)
        width, root = self._settings.breadth.max_breadth, self.tree.root
        if self._decided or (len(self._values) >= _ANSWERLESS and not any(self._values.values())):
            return []
        patient = self._samples.started - self._started_at_last_plan < _PATIENCE * width
        if not self._waiting and patient and (numbers := self._samples.start(width)):
            self._waiting[root] = [Position(number) for number in numbers]
        return list(self._waiting)

    def propose(self, nodes: Sequence[Node[Position]]) -> Search[list[list[Candidate[Position]]]]:
        """Return the next step of each waiting sample, and of each node's own plan."""
        waiting, self._waiting, self._samples.live = self._waiting, defaultdict(list), []
        positions = [position for node in nodes for position in waiting[node]]
        yield from self._samples.generate(
            {at.sample: self._steps.until(self._samples[at.sample], at.end) for at in positions}
        )
        proposals = [list(self._next_steps(node, waiting[node])) for node in nodes]
        self._proposed = [candidate for candidates in proposals for candidate in candidates]
        return proposals

    def siblings(self, node: Node[Position], candidates: Sequence[Candidate[Position]]) -> Siblings:
        siblings = super().siblings(node, candidates)
        return replace(siblings, claims=[self._kind.claim(text) for text in siblings.everything])

    def combine(self) -> Search[Trace]:
        yield from ()
        standings, best = self._standings(), self.best
        if self.tree.root.reason == "confident" and standings:
            # Low entropy ends the search, but a profile's weights may still expect a wrong answer.
            weighed = self._scorer.calibration.weights or self._scorer.function
            stop, sure = "executed", not weighed or standings[0][1] >= 0.5
        elif self._decided:
            stop, sure = "decided", True
        else:
            stop, sure = self.ledger.exhausted or ("undecided" if standings else "no_answer"), False
        holders = [node for node in self.tree.nodes if self._samples[node.state.sample] is best]
        return self.trace(
            answer=self._context.bare(best.answer),
            text=best.text.strip(),
            status="confident" if sure else "unresolved",
            stop=stop,
            votes=[Share(answer=t.answer, share=p, drafts=len(t.votes)) for t, p in standings],
            path=[above.id for node in holders[-1:] for above in node.line],
            repairs=self.sampler.repairs,
        )

    @cached_property
    def _steps(self) -> StepRule:
        """Steps run to a claim only where the root's plan makes any."""
        lines = self._samples[GREEDY_SAMPLE].text.splitlines()
        return StepRule(self._kind.claim if any(map(self._kind.claim, lines)) else None)

    def _standings(self) -> list[tuple[Tally, float]]:
        # Samples that ended in a plan share its last steps, so each counts for less than a vote.
        votes = (
            Vote(self._samples[number], value / (1 - value), math.sqrt(1 + self._support[number]))
            for number, value in self._values.items()
            if value is not None
        )
        return chances(votes, self._kind.equal)

    @property
    def _decided(self) -> bool:
        return any(chance >= self._settings.search.confidence for _, chance in self._standings())

    def _score(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            if number not in self._values:
                draft, self._started_at_last_plan = self._samples[number], self._samples.started
                answered = draft.answer is not None
                self._values[number] = self._scorer(self._question, draft) if answered else None

    def _plan(self, at: Position) -> Plan:
        draft, terminal = self._samples[at.sample], None
        so_far, rest = text_of(draft.tokens[: at.end]), draft.tokens[at.end :]
        nats, score = self._scorer.calibration.measure(rest, self._kind, at.end)
        if draft.paused:
            terminal = "abandoned"  # the vote was decided before it finished
        elif self._kind.states_answer(so_far) or not text_of(rest).strip():
            terminal = "answer" if draft.finished else "truncated"
        return Plan(rest, nats, score, draft.answer, self._values[at.sample], terminal)

    def _next_steps(
        self, node: Node[Position], positions: Sequence[Position]
    ) -> Iterator[Candidate[Position]]:
        # The plan's own step is offered once, at the highest value, so that its draft is reused.
        offered = node.children or node.state.sample in (at.sample for at in positions)
        for at in [*([] if offered else [node.state]), *positions]:
            draft = self._samples[at.sample]
            end = self._steps.end(draft, at.end)
            step = draft.tokens[at.end : end]
            if text := text_of(step).strip():
                likely = math.exp(-surprise(self._kind.claim_tokens(step)))
                value = 0.0 if end is None else 1.0 if at.sample in self._values else likely
                yield Candidate(text, Position(at.sample, at.end + len(step)), value)

    def _route(self, step: Candidate[Position]) -> None:
        """Decide where a sample goes on after a step that repeated another node."""
        if not (step.value and step.parent and (twin := step.repeats)):
            return
        if twin.parent is not step.parent:  # it only restated an ancestor
            self._waiting[step.parent].append(step.state)
        elif twin.descend:
            self._waiting[twin].append(step.state)
        elif step.merged and twin.reason in ("confident", "answer") and twin.plan.answer:
            own = self._samples[step.state.sample]
            if own.finished or self._kind.states_answer(own.text):
                said = self.sampler.extract(own.text)
                if said is None or not self._kind.equal(said, twin.plan.answer):
                    return
            self._support[twin.state.sample] += step.state.sample not in self._values
