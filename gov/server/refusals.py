"""Errors in OpenAI's shape."""

from collections.abc import Mapping
from typing import Any

from gov.errors import InputError

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    429: "rate_limit_error",
    500: "server_error",
    503: "server_error",
}


class Refusal(Exception):
    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        if isinstance(error, Refusal):
            return error
        if isinstance(error, InputError):
            return cls(400, "invalid_request", str(error))
        return search_failed()

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": None, "code": self.code}}


def search_failed() -> Refusal:
    """The cause goes to the log alone, because it may name files or another client's text."""
    return Refusal(500, "search_failed", "the search failed; the server's log has the cause")
