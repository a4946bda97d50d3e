"""What a task with its own prompts can ask of the model. `yield from` each question."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gov.backends.protocol import Generation, Request, Token, Tokenizer
from gov.backends.sampling import GREEDY, Sampling, derive_seed
from gov.errors import InputError
from gov.kinds.prompt import Prompt
from gov.kinds.signals import mean_entropy
from gov.search.coroutines import Search, together
from gov.search.sampler import Sampler

_UNLIKELY = 0.02  # options that share less than this are not told apart


class Reply(NamedTuple):
    text: str
    entropy: float  # the mean over its tokens, in nats
    finished: bool


class Choice(NamedTuple):
    chances: list[float]  # one for each option; they add up to 1

    @property
    def entropy(self) -> float:
        return sum(-chance * math.log(chance) for chance in self.chances if chance > 0)


@dataclass
class Model:
    tokenizer: Tokenizer
    sampling: Sampling
    seed: int
    prompt_tokens: int = 0  # what a prompt shares with the last of its kind counts once

    def __post_init__(self) -> None:
        self._last: dict[Prompt, tuple[int, ...]] = {}
        self._choices: dict[tuple[Prompt, str, tuple[str, ...]], Choice] = {}

    def write(
        self, prompt: Prompt, question: str, samples: int = 0, max_tokens: int = 128
    ) -> Search[list[Reply]]:
        """Return `samples` sampled replies, or the greedy one if that is 0."""
        sampler = Sampler(self.tokenizer, self.encode(prompt, question), max_tokens)
        drafts = yield from together(
            sampler.generate((), self.sampling if samples else GREEDY, seed)
            for seed in (derive_seed(self.seed, sampler.prompt, n) for n in range(samples or 1))
        )
        return [Reply(d.text.strip(), mean_entropy(d.tokens), d.finished) for d in drafts]

    def choose(self, prompt: Prompt, question: str, options: Sequence[str]) -> Search[Choice]:
        """Return the model's chance of each option, were it allowed no other reply.

        It is read off the logits wherever the options' tokens part, for one token each time.
        Asking the same again costs nothing.
        """
        if not options or len(set(options)) < len(options):
            raise InputError("choose needs at least one option, and no two alike")
        if (key := (prompt, question, tuple(options))) not in self._choices:
            ids = self.encode(prompt, question)
            spelled = [self.tokenizer.encode_after((), f"{option}\n") for option in options]
            chances = yield from _share_out(ids, dict(enumerate(spelled)), 1.0, self.tokenizer)
            self._choices[key] = Choice([chances[index] for index in range(len(options))])
        return self._choices[key]

    def encode(self, prompt: Prompt, question: str) -> tuple[int, ...]:
        ids, last = prompt.encode(question, self.tokenizer), self._last.get(prompt, ())
        differing = (at for at, (a, b) in enumerate(zip(last, ids, strict=False)) if a != b)
        self.prompt_tokens += len(ids) - next(differing, min(len(last), len(ids)))
        self._last[prompt] = ids
        return ids


def _share_out(
    prompt: tuple[int, ...], options: dict[int, list[Token]], mass: float, tokenizer: Tokenizer
) -> Search[dict[int, float]]:
    """Divide `mass` among `options` by the model's chances at the token where they first differ."""
    even = dict.fromkeys(options, mass / len(options))
    columns = enumerate(zip(*options.values(), strict=False))
    at = next((at for at, tokens in columns if len({token.id for token in tokens}) > 1), None)
    if at is None or mass < _UNLIKELY:
        return even
    branches: dict[int, dict[int, list[Token]]] = {}
    for index, tokens in options.items():
        branches.setdefault(tokens[at].id, {})[index] = tokens
    prefix = tuple(next(iter(options.values()))[:at])
    generation: Generation = (yield [Request(prompt, 1, prefix)])[0]
    if len(generation.tokens) == at or not (source := generation.tokens[at].source):
        return even  # the budget ended
    head = dict(zip(source.ids.tolist(), map(math.exp, source.logprobs.tolist()), strict=True))
    ending = sum(head.get(token, 0) for token in tokenizer.end_ids)
    # A token outside the head is no likelier than the last one in it.
    weights = [
        head.get(token, min(head.values()) / 2)
        + ending * all(len(tokens) == at + 1 for tokens in branch.values())
        for token, branch in branches.items()
    ]
    shares = yield from together(
        _share_out(prompt, branch, mass * weight / sum(weights), tokenizer)
        for branch, weight in zip(branches.values(), weights, strict=True)
    )
    return {index: chance for share in shares for index, chance in share.items()}
