"""A finished search as a chat completion, whole or in chunks."""

import time
import uuid
from collections.abc import Iterator
from typing import Any

from gov.search.sampler import tokens_within
from gov.server.chat import Chat
from gov.server.public import public_trace
from gov.server.queue import Solved

Json = dict[str, Any]


class Reply:
    def __init__(self, chat: Chat, model: str) -> None:
        self._chat, self._model = chat, model
        self._head = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": model,
        }

    def whole(self, solved: Solved) -> Json:
        content, reason, usage = self._outcome(solved)
        choice = _choice(reason, message={"role": "assistant", "content": content})
        body = {"choices": [choice], "usage": usage, "gov": self._verdict(solved)}
        return self._head | {"object": "chat.completion"} | body

    def opening(self) -> Json:
        return self._chunk([_choice(None, delta={"role": "assistant", "content": ""})])

    def chunks(self, solved: Solved) -> Iterator[Json]:
        """Yield the reply. None is sent earlier, because any draft may yet lose the vote."""
        content, reason, usage = self._outcome(solved)
        yield self._chunk([_choice(None, delta={"content": content})])
        yield self._chunk([_choice(reason, delta={})]) | {"gov": self._verdict(solved)}
        if self._chat.stream_options.include_usage:
            yield self._chunk([]) | {"usage": usage}

    def _chunk(self, choices: list[Json]) -> Json:
        return self._head | {"object": "chat.completion.chunk", "choices": choices}

    def _outcome(self, solved: Solved) -> tuple[str, str, Json]:
        trace, draft = solved
        content, tokens, ended = trace.text, draft.tokens, draft.finished
        if stops := [content.index(stop) for stop in self._chat.stop if stop and stop in content]:
            tokens = tokens[: tokens_within(tokens, draft.text.index(content) + min(stops))]
            content, ended = content[: min(stops)], True
        prompt, generated = trace.usage.prompt_tokens, trace.usage.generated_tokens
        shown = sum(token.source is not None for token in tokens)
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": generated,
            "total_tokens": prompt + generated,
            "completion_tokens_details": {"reasoning_tokens": max(generated - shown, 0)},
        }
        return content, "stop" if ended else "length", usage

    def _verdict(self, solved: Solved) -> Json:
        verdict = solved.trace.model_dump(include={"answer", "status", "stop"})
        if self._chat.trace:
            verdict["trace"] = public_trace(solved.trace, self._model)
        return verdict


def _choice(finish_reason: str | None, **text: Json) -> Json:
    return {"index": 0, **text, "logprobs": None, "finish_reason": finish_reason}
