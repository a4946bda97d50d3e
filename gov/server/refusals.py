"""Errors in OpenAI's shape."""

import logging
from collections.abc import Mapping
from typing import Any

from gov.errors import InputError
from gov.kinds.prompt import QuestionError

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    429: "rate_limit_error",
    500: "server_error",
    503: "server_error",
}
_log = logging.getLogger(__name__)


class Refusal(Exception):
    """An error whose message is written for the client."""

    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        """Return what a client is told. Any other message may hold a path or the prompt."""
        if isinstance(error, Refusal):
            return error
        if isinstance(error, QuestionError):
            return invalid(str(error))
        if isinstance(error, InputError):
            _log.warning("a request was refused: %s", error)
            return invalid("the model cannot take this request; the server's log has the cause")
        return search_failed()

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": None, "code": self.code}}


def invalid(message: str) -> Refusal:
    return Refusal(400, "invalid_request", message)


def search_failed() -> Refusal:
    """Return an error without its cause, which may name files or another client's text."""
    return Refusal(500, "search_failed", "the search failed; the server's log has the cause")
