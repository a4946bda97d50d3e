"""The engine's settings."""

import re
from typing import Literal

from pydantic import Field, field_validator

from gov.util.validated import Validated


class EngineOptions(Validated):
    device: str = "auto"
    precision: Literal["auto", "int8", "bfloat16", "float32"] = "auto"
    rows: int = Field(default=64, ge=1, le=1024)
    pool_tokens: int | None = Field(default=None, ge=16, le=2**31 - 1)
    speculate: bool = True

    @field_validator("device")
    @classmethod
    def _known_device(cls, name: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", name.lower()):
            raise ValueError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
        return name.lower()
