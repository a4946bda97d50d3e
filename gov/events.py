"""The events that `Reasoner.stream` yields."""

from gov.search.events import Event, Finished, Gated, Progress
from gov.search.tree import Rejected

__all__ = ["Event", "Finished", "Gated", "Progress", "Rejected"]
