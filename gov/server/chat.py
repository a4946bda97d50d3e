"""Reads a chat completion request, and turns it into one search's settings."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from gov.errors import InputError
from gov.server.refusals import invalid
from gov.settings import Settings

# These parameters do not affect the reply.
_IGNORED = (
    "metadata",
    "parallel_tool_calls",
    "prompt_cache_key",
    "safety_identifier",
    "service_tier",
    "store",
    "user",
)
# Clients send these unasked. Any other value would change the reply in a way that gov cannot.
_NEUTRAL: dict[str, list[Any]] = {
    "frequency_penalty": [0],
    "logit_bias": [{}],
    "logprobs": [False],
    "modalities": [["text"]],
    "n": [1],
    "presence_penalty": [0],
    "response_format": [{"type": "text"}],
    "tool_choice": ["none", "auto"],
    "tools": [[]],
    "top_logprobs": [0],
}
_SEARCH = {
    "confidence",
    "entropy_threshold",
    "max_breadth",
    "max_depth",
    "seed",
    "selection_strategy",
    "similarity_cutoff",
}
_Count = Annotated[int, Field(ge=1, strict=True)]


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str

    @field_validator("content", mode="before")
    @classmethod
    def _parts_joined(cls, content: Any) -> Any:
        if not isinstance(content, list):
            return content
        if not all(isinstance(p, dict) and isinstance(p.get("text"), str) for p in content):
            raise ValueError("only text parts are supported")
        return "\n".join(part["text"] for part in content)


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class Chat(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    messages: list[_Message] = Field(min_length=1, max_length=10_000, fail_fast=True)
    model: str = ""  # there is only one, and the reply names it
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()
    stop: list[str] = Field(default=[], max_length=16, fail_fast=True)
    trace: bool = False
    max_tokens: _Count | None = None
    max_completion_tokens: _Count | None = None
    max_nodes: _Count | None = None
    max_seconds: float | None = Field(default=None, gt=0, strict=True)
    temperature: float | None = Field(default=None, strict=True)
    # The settings check these, and name their ranges.
    top_p: Any = None
    top_k: Any = None
    seed: Any = None
    confidence: Any = None
    entropy_threshold: Any = None
    max_breadth: Any = None
    max_depth: Any = None
    selection_strategy: Any = None
    similarity_cutoff: Any = None

    @classmethod
    def read(cls, body: bytes | bytearray) -> "Chat":
        try:
            chat = cls.model_validate_json(body)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            place = ".".join(map(str, first["loc"]))[:80]
            if first["type"] == "extra_forbidden":
                raise invalid(f"{place!r} is not a parameter that a request can set") from None
            cause = first["msg"].removeprefix("Value error, ")
            raise invalid(f"{place}: {cause}" if place else cause) from None
        if not chat._turns or chat._turns[-1].role != "user":
            raise invalid("the last message must be the user's")
        return chat

    @model_validator(mode="before")
    @classmethod
    def _without_idle_fields(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            raise ValueError("the request must be a JSON object")
        given = {k: v for k, v in fields.items() if v is not None and k not in _IGNORED}
        for name, neutral in _NEUTRAL.items():
            if given.pop(name, neutral[0]) not in neutral:
                raise ValueError(f"{name} is not supported: leave it out")
        return given

    @field_validator("stop", mode="before")
    @classmethod
    def _one_or_many(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop

    @property
    def question(self) -> str:
        return self._turns[-1].content.strip()

    @property
    def _turns(self) -> list[_Message]:
        return [message for message in self.messages if message.role in ("user", "assistant")]

    def settings(self, own: Settings, token_cap: int | None) -> Settings:
        """Return the server's `own` settings with this request's, and no limit above its cap."""
        budget, most = own.budget, token_cap or own.budget.max_tokens
        asked = _least(self.max_tokens, self.max_completion_tokens)
        sampling = self.model_dump(include={"top_p", "top_k"}, exclude_none=True)
        # Zero asks for a repeatable reply, which a seeded search gives. Drawing the alternatives
        # greedily would only repeat the first draft.
        if self.temperature:
            sampling["temperature"] = self.temperature
        chosen = self.model_dump(include=_SEARCH, exclude_none=True) | {"sampling": sampling}
        try:  # against the defaults, so that the message can hold nothing of the server's
            Settings().changed(**chosen)
        except InputError as error:
            raise invalid(str(error)) from None
        # The server's instruction stays: it asks for the steps and answer line that are voted on.
        system = [m.content for m in self.messages if m.role in ("system", "developer")]
        prompt = {
            "system": "\n\n".join(filter(None, [*system, own.prompt.system])),
            "history": [turn.model_dump() for turn in self._turns[:-1]],
        }
        return own.changed(
            **chosen,
            max_tokens=min(asked or budget.max_tokens, most),
            max_nodes=_least(self.max_nodes, budget.max_nodes),
            max_seconds=_least(self.max_seconds, budget.max_seconds),
            prompt=prompt,
        )


def _least(*limits: float | None) -> float | None:
    return min((limit for limit in limits if limit is not None), default=None)
