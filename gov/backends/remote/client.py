"""Calls a server through the official client, and reports each failure as one line."""

import os
from functools import cache
from typing import Any

from gov.backends.remote.options import KEY_VARIABLE, RemoteOptions
from gov.errors import InputError, require

_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_NEVER_SENT = {"ConnectError", "ConnectTimeout", "PoolTimeout"}
_BUSY = {408, 429, 503}
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 30.0


class ServerError(InputError):
    """A failed call. It may be retried if `passing`, and may have used tokens if `unseen`."""

    def __init__(
        self, message: str, passing: bool = False, unseen: bool = True, retry_after: float = 0.0
    ) -> None:
        super().__init__(message)
        self.passing, self.unseen, self._retry_after = passing, unseen, retry_after

    def wait(self, failures: int) -> float:
        """Return the seconds to wait before the next try."""
        return min(max(self._retry_after, _FIRST_WAIT * 2.0 ** (failures - 1)), _LONGEST_WAIT)


class Client:
    """Tries each call once: the library's own retries would hide tokens from the budget."""

    def __init__(self, options: RemoteOptions) -> None:
        self._openai, self._options = require("openai", "remote"), options
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} has characters that a header cannot hold")
        # A forked child gets connections of its own, or it could read its parent's replies.
        self._client_of = cache(self._connect)

    def _connect(self, _process: int) -> Any:
        hooks = {"request": [self._set_headers]}
        return self._openai.OpenAI(
            base_url=self._options.base_url,
            api_key="unused",
            timeout=self._options.request_seconds,
            max_retries=0,
            http_client=self._openai.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks),
        )

    def call(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """Return the reply's JSON, because the library's reply types do not fit llama.cpp's."""
        client = self._client_of(os.getpid())
        try:
            if body is None:
                return client.get(path, cast_to=object)
            return client.post(path, cast_to=object, body=body)
        except (self._openai.OpenAIError, ValueError) as error:
            failure = self._explain(error)
        raise failure  # outside `except`, it has no link to the request, which holds the key

    def quote(self, text: object) -> str:
        """Return a server's text as one short line, without the API key."""
        words = str(text).replace(self._key, "[key]") if self._key else str(text)
        return " ".join(words[:300].split())

    def _set_headers(self, request: Any) -> None:
        """Send gov's key only. The library adds OPENAI_* values that are meant for another host."""
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _explain(self, error: Any) -> ServerError:
        url = self._options.base_url
        if isinstance(error, self._openai.APIConnectionError):
            if type(error.__cause__).__name__ in _NEVER_SENT:
                cause = self.quote(error.__cause__)
                return ServerError(f"cannot reach {url}: {cause}", passing=True, unseen=False)
            if isinstance(error, self._openai.APITimeoutError):
                seconds = self._options.request_seconds
                return ServerError(f"{url} gave no reply in {seconds:g} seconds", passing=True)
            return ServerError(f"{url} broke the connection", passing=True)
        if not isinstance(error, self._openai.APIStatusError):
            return ServerError(f"{url} did not reply in JSON")
        status, body = error.status_code, error.body
        if status in (401, 403):  # such a reply often quotes part of the key
            return ServerError(f"{url} refused access: check {KEY_VARIABLE}", unseen=False)
        said = self.quote(body.get("message", body) if isinstance(body, dict) else body or "")
        advice = " (base_url usually ends in /v1)" if status == 404 else ""
        asked = error.response.headers.get("retry-after", "")
        return ServerError(
            f"{url} replied {status}: {said or error.response.reason_phrase}{advice}",
            passing=status in _BUSY or status >= 500,
            unseen=status not in _BUSY and status >= 500,
            retry_after=float(asked) if asked.isdecimal() else 0.0,
        )
