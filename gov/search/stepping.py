"""Where steps begin and end in a reply's tokens."""

from collections.abc import Sequence
from itertools import pairwise

from gov.backends.protocol import Token, text_of
from gov.search.drafting import Until, tokens_within
from gov.text.steps import step_ends


def step_spans(tokens: Sequence[Token]) -> list[tuple[int, int]]:
    inner = {tokens_within(tokens, end) for end in step_ends(text_of(tokens))[:-1]}
    return list(pairwise(sorted({0, *inner, len(tokens)})))


def first_step_end(text: str) -> int | None:
    """In a text that is still being written. None until the step is known to be over."""
    ends = step_ends(text + "x")
    return ends[0] if len(ends) > 1 else None


def step_written(offset: int) -> Until:
    """Stops a reply once the step that begins at character `offset` is over."""
    return lambda text, _tokens: first_step_end(text[offset:]) is not None
