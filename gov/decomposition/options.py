"""The `[decompose]` table."""

from pydantic import Field

from gov.governors.budget import Budget
from gov.search.calibration import Calibration, Knots
from gov.validated import Validated


class DecomposeOptions(Validated):
    max_tokens: int = Field(default=4000, ge=1)  # a `max_tokens` at the top level sets it too
    knots: Knots | None = None

    def budget(self, shared: Budget) -> Budget:
        return shared.model_copy(update={"max_tokens": self.max_tokens})

    @property
    def calibration(self) -> Calibration:
        """A long, free reply is what marks a task as large, so its entropy is summed."""
        return Calibration(estimator="sum", knots=self.knots)
