"""What a search may ask of a model, and what it gets back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from gov.backends.sampling import GREEDY, Distribution, Sampling

Stop = Literal["end", "length", "until", "cancelled"]
Message = Mapping[str, str]


class Token(NamedTuple):
    """One token of a reply. `source` is None if a check wrote it, or a server left the end out."""

    id: int
    text: str  # empty for an end token, and until a character that spans tokens is complete
    source: Distribution | None

    @property
    def entropy(self) -> float:
        return self.source.entropy if self.source else 0.0

    @property
    def logprob(self) -> float:
        return float(self.source.logprobs[self.source.ids == self.id][0]) if self.source else 0.0


def text_of(tokens: Sequence[Token]) -> str:
    return "".join([token.text for token in tokens])


@dataclass(frozen=True)
class Request:
    """Continue `prefix`, the reply so far to `prompt`."""

    prompt: tuple[int, ...]
    max_tokens: int
    prefix: tuple[Token, ...] = ()
    sampling: Sampling = GREEDY
    seed: int = 0
    until: Callable[[str, Sequence[Token]], bool] | None = None  # given the whole reply so far


@dataclass
class Generation:
    """A request's reply as it grows. `tokens` and `text` include the prefix."""

    request: Request
    tokens: list[Token] = field(init=False)
    text: str = field(init=False)
    stop: Stop | None = None
    error: Exception | None = None  # why the backend gave up; it ends this problem alone
    discarded: int = 0  # tokens that a server made, or may have made, and the reply does not hold

    def __post_init__(self) -> None:
        self.tokens = list(self.request.prefix)
        self.text = text_of(self.tokens)

    @property
    def cost(self) -> int:
        return len(self.tokens) - len(self.request.prefix) + self.discarded

    def append(self, token: Token, *, is_end: bool) -> None:
        self.tokens.append(token)
        self.text += token.text
        if is_end:
            self.stop = "end"
        elif self.request.until and self.request.until(self.text, self.tokens):
            self.stop = "until"
        elif self.cost >= self.request.max_tokens:
            self.stop = "length"


class Tokenizer(Protocol):
    """Text to tokens and back."""

    context: int  # the most tokens in a prompt and its reply together
    end_ids: frozenset[int]
    has_template: bool

    def encode_chat(self, messages: Sequence[Message]) -> tuple[int, ...]: ...

    def encode_after(self, reply: Sequence[Token], text: str) -> list[Token]: ...

    def piece(self, reply: Sequence[Token], token_id: int) -> str: ...


class Backend(Protocol):
    """Decodes many requests together, a step at a time."""

    @property
    def tokenizer(self) -> Tokenizer: ...

    @property
    def identity(self) -> Mapping[str, str]:
        """Everything besides the request that determines a generation."""

    @property
    def has_room(self) -> bool:
        """Whether more requests would make a step more efficient."""

    @property
    def cheap_rows(self) -> int:
        """How many rows a step can hold before it takes about twice the time of one row's.

        It is at least 1, and depends on the hardware and the settings but never on the load.
        """

    @property
    def computed_tokens(self) -> int:
        """Those that really passed through the model so far, prompts included."""

    def forget(self) -> None:
        """Drop cached prefixes, so that what is timed next gains nothing from what ran before."""

    def submit(self, request: Request) -> Generation: ...

    def step(self) -> list[Generation]:
        """Do one forward pass, or wait briefly for a server. Gives the generations that stopped."""

    def cancel(self, generation: Generation) -> None: ...
