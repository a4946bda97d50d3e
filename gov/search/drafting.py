"""Has the model write a reply, with false arithmetic put right as it appears."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from gov.answers import conclusion
from gov.backends.protocol import Codec, Generation, Request, Token, text_of
from gov.backends.sampling import GREEDY, Sampling
from gov.search.needs import Search
from gov.text.repair import correction

Until = Callable[[str, Sequence[Token]], bool]
_NEXT_QUESTION = "\nQuestion:"  # a model without a chat template runs on into another example


@dataclass(eq=False)
class Draft:
    """A reply from its first token on. Only a finished one can have an answer."""

    tokens: tuple[Token, ...]
    finished: bool = False
    cost: int = 0  # tokens drawn to write it, discarded ones too
    halted: bool = False  # by the caller's own rule, and not for lack of tokens
    answer: str | None = None
    text: str = field(init=False)

    def __post_init__(self) -> None:
        self.text = text_of(self.tokens)


@dataclass
class Writer:
    """Writes replies to one prompt."""

    codec: Codec
    prompt: tuple[int, ...]
    limit: int  # tokens in a reply
    repair: bool = False
    extract: Callable[[str], str | None] = conclusion
    drafts: list[Draft] = field(default_factory=list)  # all but the halted ones
    repairs: int = 0

    def write(
        self,
        prefix: Sequence[Token] = (),
        sampling: Sampling = GREEDY,
        seed: int = 0,
        until: Until | None = None,
    ) -> Search[Draft]:
        """Continue `prefix` to the end of the reply, or until `until` says so."""

        def interrupts(text: str, tokens: Sequence[Token]) -> bool:
            wrong = self.repair and correction(text)
            return bool(wrong or self._runs_on(text) or (until and until(text, tokens)))

        tokens, repaired, cost = tuple(prefix), -1, 0
        while True:
            request = Request(
                self.prompt, self.limit - len(tokens), tokens, sampling, seed, interrupts
            )
            generation: Generation = (yield [request])[0]
            tokens, text, stop = tuple(generation.tokens), generation.text, generation.stop
            cost += generation.cost
            wrong = correction(text + "\n" * (stop == "end")) if self.repair else None
            if wrong and wrong[0] > repaired and stop != "cancelled":  # each place only once
                repaired, self.repairs = wrong[0], self.repairs + 1
                tokens = self._rewrite(tokens, *wrong)
            elif stop == "end" or self._runs_on(text):
                return self._finish(generation, cost)
            elif stop == "until" and until and until(text, tokens):
                return Draft(tokens, cost=cost, halted=True)
            elif stop == "cancelled":  # by the budget, the context or the reply's limit
                self.drafts.append(Draft(tokens, cost=cost))
                return self.drafts[-1]

    def _runs_on(self, text: str) -> bool:
        return not self.codec.has_template and text.endswith(_NEXT_QUESTION)

    def _finish(self, generation: Generation, cost: int) -> Draft:
        tokens = tuple(generation.tokens)
        if generation.stop != "end":
            tokens = tokens[: tokens_within(tokens, len(generation.text) - len(_NEXT_QUESTION) + 1)]
        draft = Draft(tokens, finished=True, cost=cost)
        draft.answer = self.extract(draft.text)
        self.drafts.append(draft)
        return draft

    def _rewrite(self, tokens: tuple[Token, ...], offset: int, right: str) -> tuple[Token, ...]:
        """The reply up to `offset`, then `right`."""
        kept = tokens[: tokens_within(tokens, offset)]
        lead = text_of(tokens)[len(text_of(kept)) : offset]
        return (*kept, *self.codec.encode_after(kept, lead + right))


def tokens_within(tokens: Sequence[Token], offset: int) -> int:
    """How many leading tokens lie wholly within the first `offset` characters."""
    ends = accumulate(len(token.text) for token in tokens)
    whole = (
        n
        for n, (t, end) in enumerate(zip(tokens, ends, strict=True), 1)
        if t.text and end <= offset
    )
    return max(whole, default=0)
