"""The remote backend's settings. The key is not one of them, so no trace can hold it."""

from urllib.parse import urlsplit

from pydantic import Field, field_validator

from gov.backends.sampling import TOP
from gov.util.validated import Validated

KEY_VARIABLE = "GOV_REMOTE_API_KEY"
ONLY_MODEL = "auto"  # as `model`: the one that the server lists
EXACT = "exact"  # the local engine's entropy


class RemoteOptions(Validated):
    base_url: str | None = None
    top_logprobs: int = Field(default=TOP, ge=2, le=100)
    lookahead: int = Field(default=8, ge=1, le=256)
    concurrency: int = Field(default=16, ge=1, le=256)
    request_seconds: float = Field(default=120, gt=0, le=3600)
    retries: int = Field(default=3, ge=0, le=10)

    @property
    def entropy(self) -> str:
        """What entropy means under these settings. A calibration holds for one meaning only."""
        return f"top {self.top_logprobs}, tail as one token" if self.base_url else EXACT

    @field_validator("base_url", mode="before")
    @classmethod
    def _plain_address(cls, url: object) -> str | None:
        """Check the address. No error message repeats it, because it may hold a password."""
        if url is None:
            return None
        if any(mark in str(url) for mark in "@?#"):
            raise ValueError(f"base_url takes no password or query: put a key in {KEY_VARIABLE}")
        if not (isinstance(url, str) and _is_address(url)):
            raise ValueError("base_url must be an address such as http://127.0.0.1:8000/v1")
        return url.rstrip("/")


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        located = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return located and parts.scheme in ("http", "https") and url.isprintable() and " " not in url
