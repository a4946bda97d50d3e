"""Where steps end in a reply's tokens."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from gov.backends.protocol import text_of
from gov.search.sampler import Draft, Until, tokens_within
from gov.text.steps import step_ends

_LONGEST = 3  # sentences that a step may take to reach a claim


class StepRule(NamedTuple):
    """A step is one line or sentence. With `claim`, it runs on until it has made one.

    Sentences that only set the scene differ in wording alone, and would fill a node with
    children that say nothing new.
    """

    claim: Callable[[str], Hashable | None] | None = None

    def end(self, draft: Draft, start: int) -> int | None:
        """Return where the step that begins at token `start` ends, or None if it is unfinished."""
        rest = draft.tokens[start:]
        if (end := self._first_end(text_of(rest))) is None:
            return len(draft.tokens) if draft.finished else None
        return start + max(tokens_within(rest, end), 1)

    def until(self, draft: Draft, start: int) -> Until:
        """Return a rule that pauses `draft` once the step that begins at token `start` is over."""
        offset = len(text_of(draft.tokens[:start]))
        return lambda text, _tokens: self._first_end(text[offset:]) is not None

    def _first_end(self, text: str) -> int | None:
        # The "x" stands for the next step, so that a line break at the very end counts as an end.
        for count, end in enumerate(step_ends(text + "x")[:-1], 1):
            if not self.claim or count == _LONGEST or self.claim(text[:end]) is not None:
                return end
        return None
