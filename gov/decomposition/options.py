"""The `[decompose]` table."""

from pydantic import Field

from gov.validated import Validated


class DecomposeOptions(Validated):
    part_tokens: int = Field(default=256, ge=16)  # the longest result of one part
