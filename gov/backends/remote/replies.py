"""Reads a completion, in llama.cpp's shape or in that of vLLM and SGLang."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from gov.backends.remote.client import ServerError
from gov.backends.sampling import TOP, Distribution, head_entropy

_IMPOSSIBLE = -1000  # servers write -9999, or the lowest float, for a probability of zero
_ROUNDING = 0.02  # by which probabilities in half precision may add up to more than 1
_MOST_AMBIGUOUS = 0.05  # of a vocabulary; pieces of characters make up about 0.01


class _Entry(BaseModel):
    id: int | None = None
    token: str
    spelling: list[int] | None = Field(default=None, alias="bytes")
    logprob: float | None = None
    top_logprobs: list["_Entry"] | None = None


class _Logprobs(BaseModel):
    content: list[_Entry] | None = None
    tokens: list[str] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None


class _Choice(BaseModel):
    text: str
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None
    token_ids: list[int] | None = None


class _Cached(BaseModel):
    cached_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int
    completion_tokens: int = Field(ge=0)
    prompt_tokens_details: _Cached | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1, max_length=1)
    usage: _Usage


class Position(NamedTuple):
    taken: int | None  # the token that the server went on with
    source: Distribution
    width: int  # log-probabilities that the server gave


class Reply(NamedTuple):
    positions: list[Position]  # up to the first token that has no usable log-probabilities
    generated: int  # by the server's own count, since an entry may cover several tokens
    computed: int
    text: str
    stopped: bool  # by the server, before the limit
    chat_style: bool  # the log-probabilities came in llama.cpp's shape


_Top = list[tuple[int | None, float | None]]  # the top tokens' ids and log-probabilities


class Reader:
    def __init__(self, tokenizer: Any, top: int) -> None:
        self._tokenizer, self._top, self._size = tokenizer, top, len(tokenizer)

    def read(self, body: Any) -> Reply:
        try:
            completion = _Completion.model_validate(body)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"][:3])) or "the body"
            raise ServerError(f"the reply is not one completion: {place}: {first['msg']}") from None
        [choice], usage = completion.choices, completion.usage
        if choice.finish_reason in ("abort", "error"):
            raise ServerError("the server gave the request up", passing=True)
        logprobs = choice.logprobs or _Logprobs()
        if logprobs.content:
            tops = self._from_entries(logprobs.content)
        else:
            tops = self._from_tables(logprobs, choice.token_ids or [])
        positions = takewhile(bool, (self._position(*top) for top in tops))
        cached = (usage.prompt_tokens_details or _Cached()).cached_tokens or 0
        return Reply(
            [position for position in positions if position][: usage.completion_tokens],
            generated=usage.completion_tokens,
            computed=usage.prompt_tokens - cached + max(usage.completion_tokens - 1, 0),
            text=choice.text,
            stopped=choice.finish_reason == "stop",
            chat_style=bool(logprobs.content),
        )

    def _from_entries(self, entries: list[_Entry]) -> Iterator[tuple[int | None, _Top]]:
        for entry in entries:
            top = entry.top_logprobs or []
            own = [other for other in top if entry.id is not None and other.id == entry.id]
            # A character's tokens share one entry, which has only the last one's logprobs.
            if own and len(entry.spelling or ()) > len(own[0].spelling or ()):
                return
            taken = self._id(entry.token, entry.id)
            yield taken, [(self._id(other.token, other.id), other.logprob) for other in top]

    def _from_tables(self, found: _Logprobs, ids: list[int]) -> Iterator[tuple[int | None, _Top]]:
        rows = zip(found.tokens or [], found.top_logprobs or [], strict=False)
        for at, (name, top) in enumerate(rows):
            taken = self._id(name, ids[at] if at < len(ids) else None)
            yield taken, [(taken if n == name else self._id(n), p) for n, p in (top or {}).items()]

    def _position(self, taken: int | None, top: _Top) -> Position | None:
        """Return a position, or None if its log-probabilities are unusable, as a lone 0.0 is."""
        known = [(token, p) for token, p in top if p is not None and p > _IMPOSSIBLE]
        known = sorted(known, key=lambda pair: (-pair[1], pair[0] != taken))[: self._top]
        logprobs = np.array([p for _, p in known])
        if len(known) < 2 or np.logaddexp.reduce(logprobs) > _ROUNDING or known[0][0] is None:
            return None
        # A token that its text does not identify adds to the entropy, but cannot be drawn.
        ids, kept = zip(*[pair for pair in known if pair[0] is not None][:TOP], strict=True)
        source = Distribution(
            head_entropy(logprobs), np.array(ids, np.int32), np.array(kept, np.float32)
        )
        return Position(taken, source, len(known))

    def _id(self, name: str, given: int | None = None) -> int | None:
        if given is None and name.startswith("token_id:") and name[9:19].isdecimal():
            given = int(name[9:19])
        if given is None:
            return self._by_text.get(name)
        return given if 0 <= given < self._size else None

    @cached_property
    def _by_text(self) -> dict[str, int]:
        each = [[token] for token in range(self._size)]
        spelt = defaultdict(list)
        for token, text in enumerate(self._tokenizer.decode(each, skip_special_tokens=False)):
            spelt[text].append(token)
        unique = {text: ids[0] for text, ids in spelt.items() if len(ids) == 1}
        if len(unique) < (1 - _MOST_AMBIGUOUS) * self._size:
            raise ServerError(
                "the server names tokens by their text, which many of this tokenizer's tokens "
                "share: use a server that gives token ids, such as vLLM or llama-server"
            )
        return unique
