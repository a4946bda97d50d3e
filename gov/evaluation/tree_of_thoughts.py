"""The Tree of Thoughts baseline: breadth first, with the model rating each step."""

import math
from dataclasses import dataclass

from pydantic import Field

from gov.backends.protocol import Generation, Request
from gov.backends.sampling import derive_seed
from gov.search.drafting import Draft, Writer
from gov.search.needs import Search, together
from gov.settings import Settings
from gov.solving.stepping import step_written
from gov.validated import Validated

_ASK = "Will these steps reach the right answer? Reply sure, likely or impossible."
_WORTH = {"sure": 20.0, "likely": 1.0, "impossible": 0.001}  # as in the paper's code


class TreeOfThoughts(Validated):
    keep: int = Field(default=5, ge=1, le=64)
    proposals: int = Field(default=2, ge=1, le=64)  # for each state that was kept
    depth: int = Field(default=5, ge=1, le=64)

    def search(
        self, question: str, writer: Writer, settings: Settings
    ) -> Search[tuple[Draft | None, int]]:
        """The best reply, and the prompt tokens that asking for ratings added."""
        model = _Model(question, writer, settings)
        beam = [(0.0, Draft((), halted=True))]
        for level in range(self.depth):
            growing = [state for _, state in beam if state.halted]
            count = max(self.proposals, self.keep) if level == 0 else self.proposals
            proposed = yield from together(
                model.propose(state, (level, rank, index))
                for rank, state in enumerate(growing)
                for index in range(count)
            )
            # As in the paper, only steps that are the same to the letter count as one.
            states = {d.text: d for d in proposed if d.halted or d.answer is not None}.values()
            worths = yield from together(map(model.rate, states))
            done = [(worth, state) for worth, state in beam if not state.halted]
            beam = sorted([*done, *zip(worths, states, strict=True)], key=lambda pair: -pair[0])
            beam = beam[: self.keep]
        for _, state in beam:  # the best state is written to its end
            draft = (yield from writer.write(state.tokens)) if state.halted else state
            if draft.answer is not None:
                return draft, model.rating_tokens
        return None, model.rating_tokens


@dataclass
class _Model:
    question: str
    writer: Writer
    settings: Settings
    rating_tokens: int = 0

    def propose(self, state: Draft, place: tuple[int, ...]) -> Search[Draft]:
        seed = derive_seed(self.settings.seed, self.writer.prompt, "tot", place)
        return self.writer.write(
            state.tokens, self.settings.sampling, seed, step_written(len(state.text))
        )

    def rate(self, state: Draft) -> Search[float]:
        """The mean worth of the model's verdict, read off one token instead of sampled."""
        codec = self.writer.codec
        turns = [{"role": "assistant", "content": state.text}, {"role": "user", "content": _ASK}]
        prompt = codec.encode_chat([*self.settings.prompt.messages(self.question), *turns])
        self.rating_tokens += max(len(prompt) - len(self.writer.prompt) - len(state.tokens), 0)
        verdict: Generation = (yield [Request(prompt, 1)])[0]
        if not (verdict.tokens and (source := verdict.tokens[0].source)):
            return 0.0
        words = [codec.piece((), int(token)).strip().lower() for token in source.ids]
        rated = [
            (math.exp(logprob), worth)
            for word, logprob in zip(words, source.logprobs, strict=True)
            for name, worth in _WORTH.items()
            if len(word) > 1 and name.startswith(word)
        ]
        return sum(chance * worth for chance, worth in rated) / (sum(c for c, _ in rated) or 1)
