"""Where steps end in a reply's tokens."""

from gov.backends.protocol import text_of
from gov.search.drafting import Draft, Until, tokens_within
from gov.text.steps import step_ends


def next_step_end(draft: Draft, start: int) -> int | None:
    """Where the step from token `start` on ends; None if the reply breaks off in it."""
    rest = draft.tokens[start:]
    if (end := _first_step_end(text_of(rest))) is None:
        return len(draft.tokens) if draft.finished else None
    return start + max(tokens_within(rest, end), 1)


def step_written(offset: int) -> Until:
    """Stops a reply once the step that begins at character `offset` is over."""
    return lambda text, _tokens: _first_step_end(text[offset:]) is not None


def _first_step_end(text: str) -> int | None:
    """A sentence is known to be over only a token later."""
    ends = step_ends(text + "x")
    return ends[0] if len(ends) > 1 else None
