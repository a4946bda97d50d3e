"""Generates replies to one prompt, whole or in pieces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from gov.backends.protocol import Generation, Request, Token, Tokenizer, text_of
from gov.backends.sampling import GREEDY, Sampling
from gov.search.coroutines import Search
from gov.search.trace import Repair
from gov.text.thinking import Spans, spans

Until = Callable[[str, Sequence[Token]], bool]  # given the reply so far, whether to pause it
_NEXT_QUESTION = "\nQuestion:"  # a model without a chat template runs on into another example


@dataclass(eq=False)
class Draft:
    """The model's output from its first token on. Only a finished one can have an answer."""

    tokens: tuple[Token, ...] = ()
    finished: bool = False
    paused: bool = False  # it can be continued; one that is neither ran out of tokens
    cost: int = 0  # the tokens that the last call generated, discarded ones too
    answer: str | None = None
    text: str = field(init=False)

    def __post_init__(self) -> None:
        self.text = text_of(self.tokens)

    @property
    def spans(self) -> Spans:
        """Where in `text` the thinking starts and ends, and where the reply starts."""
        return spans(self.text)


@dataclass
class Sampler:
    """`extract` reads a finished reply's answer. `correct` can rewrite a reply as it grows."""

    tokenizer: Tokenizer
    prompt: tuple[int, ...]
    limit: int  # the most tokens in a reply
    extract: Callable[[str], str | None] = lambda _: None
    correct: Callable[[str], tuple[int, str] | None] = lambda _: None  # an offset and its new text
    drafts: list[Draft] = field(default_factory=list)  # every reply that has ended
    repairs: list[Repair] = field(default_factory=list)

    def generate(
        self,
        prefix: Sequence[Token] = (),
        sampling: Sampling = GREEDY,
        seed: int = 0,
        until: Until | None = None,
    ) -> Search[Draft]:
        """Continue `prefix` to the end of the reply, or until `until` pauses it."""

        def interrupts(text: str, tokens: Sequence[Token]) -> bool:
            return bool(
                self.correct(text) or self._runs_on(text) or (until and until(text, tokens))
            )

        tokens, repaired, cost = tuple(prefix), -1, 0
        while True:
            left = self.limit - len(tokens)
            request = Request(self.prompt, left, tokens, sampling, seed, interrupts)
            generation: Generation = (yield [request])[0]
            tokens, text, stop = tuple(generation.tokens), generation.text, generation.stop
            cost += generation.cost
            wrong = self.correct(text + "\n" * (stop == "end"))
            if wrong and wrong[0] > repaired and stop != "cancelled":  # each place only once
                repaired, tokens = wrong[0], self._repair(tokens, *wrong)
            elif stop == "end" or self._runs_on(text):
                return self._finish(generation, cost)
            elif stop == "until" and until and until(text, tokens):
                return Draft(tokens, paused=True, cost=cost)
            elif stop == "cancelled":  # by the budget, the context or the reply's limit
                self.drafts.append(Draft(tokens, cost=cost))
                return self.drafts[-1]

    def trial(self, prefix: Sequence[Token], cue: str, max_tokens: int) -> Search[list[Token]]:
        """Fork from `prefix`, force `cue`, and return the few greedy tokens that follow it.

        The fork shares the prefix's cache. The reply that the prefix came from never sees the
        cue, and can go on in the same batch.
        """
        start = (*prefix, *self.tokenizer.encode_after(prefix, cue))
        generation: Generation = (yield [Request(self.prompt, max_tokens, start)])[0]
        return generation.tokens[len(start) :]

    def _runs_on(self, text: str) -> bool:
        return not self.tokenizer.has_template and text.endswith(_NEXT_QUESTION)

    def _finish(self, generation: Generation, cost: int) -> Draft:
        tokens = tuple(generation.tokens)
        if generation.stop != "end":
            tokens = tokens[: tokens_within(tokens, len(generation.text) - len(_NEXT_QUESTION) + 1)]
        draft = Draft(tokens, finished=True, cost=cost)
        draft.answer = self.extract(draft.text)
        self.drafts.append(draft)
        return draft

    def _repair(self, tokens: tuple[Token, ...], offset: int, right: str) -> tuple[Token, ...]:
        """Return the reply up to `offset` followed by `right`, and record the change."""
        text, kept = text_of(tokens), tokens[: tokens_within(tokens, offset)]
        line = text.rfind("\n", 0, offset) + 1
        self.repairs.append(Repair(before=text[line:].strip(), after=text[line:offset] + right))
        lead = text[len(text_of(kept)) : offset]
        return (*kept, *self.tokenizer.encode_after(kept, lead + right))


def tokens_within(tokens: Sequence[Token], offset: int) -> int:
    """Return how many leading tokens lie wholly within the first `offset` characters."""
    ends = zip(tokens, accumulate(len(token.text) for token in tokens), strict=True)
    return max((n for n, (t, end) in enumerate(ends, 1) if t.text and end <= offset), default=0)
