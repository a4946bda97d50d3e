"""All that the search knows about a kind of answer."""

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

from gov.backends.protocol import Token
from gov.kinds.prompt import Prompt

# Given the question, the reply and its answer. False means that the reply is certainly wrong.
Check = Callable[[str, str, str], bool]


class Kind(Protocol):
    @property
    def prompt(self) -> Prompt:
        """The default instruction and worked examples."""

    @property
    def checks(self) -> Sequence[Check]:
        """The checks that every finished reply should pass."""

    def answer(self, question: str, reply: str) -> str | None:
        """Return a finished reply's short answer, or None if it has none."""

    def bare(self, answer: str) -> str:
        """Return an answer as results give it, without what is only needed to compare it."""

    def states_answer(self, text: str) -> bool:
        """Return whether the start of a reply already declares its answer."""

    def equal(self, first: str, second: str) -> bool:
        """Return whether two answers count as one in a vote."""

    def claim(self, step: str) -> Hashable | None:
        """Return what a step asserts, or None. Steps with different claims are never merged."""

    def claim_tokens(self, tokens: Sequence[Token]) -> list[Token]:
        """Return the tokens that carry a reply's content, as opposed to its wording."""

    def signals(self, question: str, tokens: Sequence[Token]) -> dict[str, float]:
        """Return the figures that a profile's weights turn into a finished reply's value."""

    def correction(self, question: str, text: str) -> tuple[int, str] | None:
        """If a growing reply has just made a slip, return where to cut it and what to write."""
