"""The `solve` task: split a plan at its first uncertain step, into alternative steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gov.answers import extract
from gov.backends.protocol import Token, text_of
from gov.backends.sampling import GREEDY, derive_seed, draw
from gov.governors.budget import Ledger
from gov.search.drafting import Draft, Until, Writer, tokens_within
from gov.search.needs import Search
from gov.search.signals import claim_tokens, summed_entropy
from gov.search.stepping import first_step_end, step_spans, step_written
from gov.search.tree import Candidate, Node, Plan
from gov.search.value import Valuer
from gov.search.vote import Ballot, Camp, chances
from gov.settings import Settings

_CALM = 0.5  # a leading step with under this share of the mean step's entropy is kept as it is
_DRAWS_A_CHILD = 3  # times max_breadth, after which a node has shown all that it has
_ANSWERLESS = 3  # drafts, none with a short answer, after which there is nothing to vote on
_AFFORDABLE = 0.9  # of a plan's length: with fewer tokens left, a new one would be cut off


@dataclass
class Branch:
    prefix: tuple[Token, ...] = ()  # the reply up to the end of this node's step
    draft: Draft | None = None  # the reply as far as it is written; whole once it is the plan
    seed: int = 0  # of the draw that made it, which its plan carries on
    draws: int = 0  # candidates sampled for its children
    fork: tuple[int, int] = (0, 0)  # the tokens of the step that they are alternatives to


class Solve:
    floor = 0.01  # a step whose numbers the model itself finds less likely is not followed

    def __init__(
        self, question: str, writer: Writer, valuer: Valuer, settings: Settings, ledger: Ledger
    ) -> None:
        self._question, self._writer, self._valuer = question, writer, valuer
        self._settings, self._ledger = settings, ledger
        self._values: dict[Draft, float | None] = {}  # each plan's; None if it has no answer
        self._written: list[Sequence[Token]] = []

    def draft(self, node: Node[Branch]) -> Search[Plan]:
        branch = node.state
        if (draft := branch.draft) is None or draft.halted:
            start, sampling = (draft.tokens, self._settings.sampling) if draft else ((), GREEDY)
            draft = branch.draft = yield from self._writer.write(start, sampling, branch.seed)
            self._written.append(draft.tokens)
        if draft not in self._values:
            answered = draft.answer is not None
            self._values[draft] = self._valuer(self._question, draft) if answered else None
        rest, closed = draft.tokens[len(branch.prefix) :], None
        if not text_of(rest).strip() or extract(text_of(branch.prefix)) is not None:
            closed = "answer" if draft.finished else "truncated"
        nats, score = self._valuer.calibration.measure(rest)
        return Plan(rest, nats, score, draft.answer, self._values[draft], closed)

    def choose(self, uncertain: Sequence[Node[Branch]]) -> list[Node[Branch]]:
        if self.decided or (len(self._values) >= _ANSWERLESS and not any(self._values.values())):
            return []
        cap = self._settings.breadth.max_breadth
        worthwhile = [
            node
            for node in uncertain
            if len(node.children) < cap
            and node.state.draws < _DRAWS_A_CHILD * cap
            and len(node.plan.tokens) * _AFFORDABLE <= self._ledger.tokens_left
        ]
        return [max(worthwhile, key=_promise)] if worthwhile else []

    def propose(self, node: Node[Branch]) -> Search[list[Candidate[Branch]]]:
        """One sampled step, and at a new fork the plan's own, whose draft is written already."""
        branch = node.state
        assert branch.draft
        tokens, candidates = branch.draft.tokens, []
        # The fork moves on while the plan's step is no child: it only restated what is above it.
        after = branch.fork[1] or len(branch.prefix)
        followed = any(child.state.draft is branch.draft for child in node.children)
        if not followed and text_of(tokens[after:]).strip():
            start, end = branch.fork = _first_uncertain_step(tokens, after)
            step = text_of(tokens[start:end]).strip()
            candidates.append(Candidate(step, Branch(tokens[:end], branch.draft)))
        path = tuple(above.parent.children.index(above) for above in node.line if above.parent)
        seed = derive_seed(self._settings.seed, self._writer.prompt, path, branch.draws)
        branch.draws += 1
        return candidates + (yield from self._sample_step(tokens[: branch.fork[0]], seed))

    def standings(self) -> list[tuple[Camp, float]]:
        """Only plans vote. A merged candidate steers the search, but says nothing of the end."""
        return chances(Ballot(d, v / (1 - v)) for d, v in self._values.items() if v is not None)

    @property
    def decided(self) -> bool:
        return any(chance >= self._settings.search.confidence for _, chance in self.standings())

    def best_without_answer(self) -> Draft:
        return max(self._values, key=lambda draft: draft.finished)

    def _sample_step(self, before: tuple[Token, ...], seed: int) -> Search[list[Candidate[Branch]]]:
        offset = len(text_of(before))
        done = step_written(offset)
        draft = Draft(self._retrace(before, seed, done), halted=True)
        if not done(draft.text, draft.tokens):
            draft = yield from self._writer.write(draft.tokens, self._settings.sampling, seed, done)
            self._written.append(draft.tokens)
        prefix = draft.tokens
        if draft.halted:  # a sentence is known to be over only a token later
            end = offset + (first_step_end(draft.text[offset:]) or 0)
            prefix = prefix[: max(tokens_within(prefix, end), len(before) + 1)]
        step = prefix[len(before) :]
        if not (text := text_of(step).strip()) or not (draft.halted or draft.finished):
            return []
        value = math.exp(sum(token.logprob for token in claim_tokens(step)))
        return [Candidate(text, Branch(prefix, draft, seed), value)]

    def _retrace(self, before: tuple[Token, ...], seed: int, done: Until) -> tuple[Token, ...]:
        """As far as a draw runs along replies that exist, it needs no decoding."""
        tokens, text, ids = list(before), text_of(before), [token.id for token in before]
        along = [reply for reply in self._written if [t.id for t in reply[: len(ids)]] == ids]
        while not done(text, tokens) and (along := [r for r in along if len(r) > len(tokens)]):
            at, known = len(tokens), along[0][len(tokens)]
            drawn = (
                draw(known.source, self._settings.sampling, seed, at) if known.source else known.id
            )
            along = [reply for reply in along if reply[at].id == drawn]
            if not along or drawn in self._writer.codec.end_ids:
                break
            tokens.append(along[0][at])
            text += tokens[-1].text
        return tuple(tokens)


def _promise(node: Node[Branch]) -> float:
    """The share of draws that lead here, times the doubt left, per draw already spent here."""
    share = math.prod(
        above.support / sum(sibling.support for sibling in above.parent.children)
        for above in node.line
        if above.parent
    )
    fruitless = node.state.draws + 1 - len(node.children) if node.children else 0
    return share * node.plan.entropy / (1 + node.state.draws + fruitless)


def _first_uncertain_step(tokens: Sequence[Token], start: int) -> tuple[int, int]:
    rest = tokens[start:]
    spans = step_spans(rest)
    calm = _CALM * summed_entropy(rest) / len(spans)
    first, last = next((a, b) for a, b in spans if summed_entropy(rest[a:b]) >= calm)
    return start + first, start + last
