"""The server's settings."""

import ipaddress
import re
from typing import Self

from pydantic import Field, model_validator

from gov.util.validated import Validated


class ServerOptions(Validated):
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    api_key: str | None = Field(default=None, repr=False)
    max_requests: int = Field(default=128, ge=1)  # running and waiting together
    token_cap: int | None = Field(default=None, ge=1)  # without one, the budget is the cap
    grace: float = Field(default=20, ge=0)  # seconds that searches get once the server is stopped
    keep_alive: float = Field(default=5, gt=0)  # seconds between a waiting stream's comments

    @model_validator(mode="after")
    def _not_open_to_all(self) -> Self:
        if self.api_key is None and not is_loopback(self.host):
            raise ValueError(
                f"{self.host!r} is not a loopback address, so it needs a key: set GOV_SERVE_KEY"
            )
        if self.api_key is not None and not re.fullmatch(r"[!-~]+", self.api_key):
            raise ValueError("the API key must be printable ASCII, with no spaces")
        return self


def is_loopback(host: str) -> bool:
    """Judge by the text alone, because a name's owner decides what it resolves to."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
