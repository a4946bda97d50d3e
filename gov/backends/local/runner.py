"""What the engine asks of each way to run a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch

from gov.backends.local.entropy import summarise
from gov.backends.local.scheduler import Span
from gov.backends.sampling import Distribution


class Runner(ABC):
    @abstractmethod
    def logits(self, spans: Sequence[Span]) -> torch.Tensor:
        """Return the logits as (predictions, vocabulary), in the spans' order."""

    def predict(self, spans: Sequence[Span]) -> list[Distribution]:
        return summarise(self.logits(spans))
