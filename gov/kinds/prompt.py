"""The conversation that a question is put in."""

import re
import time
from collections.abc import Sequence
from typing import Literal
from unicodedata import normalize

from pydantic import Field

from gov.backends.protocol import Tokenizer
from gov.errors import InputError
from gov.util.validated import Validated

_SHORTEST_REPLY = 16
_LONGEST_TOKEN = 64  # in characters; anything longer than this allows is refused untokenised
_SLICE, _TOKENS_PER_CUT = 4096, 8  # characters counted at a time; more than a cut adds


class QuestionError(InputError):
    """A fault in the asker's own text. The message says nothing of the prompt or the machine."""


def check_question(question: str) -> None:
    """Refuse a question that no model could take."""
    if not isinstance(question, str):
        raise QuestionError(f"a question must be text, not {type(question).__name__}")
    if not question.strip():
        raise QuestionError("the question is empty")
    try:
        question.encode()
    except UnicodeError as error:
        raise QuestionError("the question is not valid UTF-8 text") from error


def check_length(turns: Sequence[str], tokenizer: Tokenizer, pause: float = 0) -> None:
    """Refuse turns that are surely too long, after tokenising at most about one context of them.

    It sleeps for `pause` seconds after each slice of text, which leaves the cores to other work.
    """

    def count(text: str) -> int:
        return len(tokenizer.encode_chat([{"role": "user", "content": _composed(text)}]))

    tokens, size = len(turns), sum(map(len, turns))
    if tokens > tokenizer.context or size > tokenizer.context * _LONGEST_TOKEN:
        raise _too_long(len(turns) > 1, tokenizer)
    if size > _SLICE:
        text, overhead = "\n".join(turns), count("") + _TOKENS_PER_CUT
        for start in range(0, len(text), _SLICE):
            if (
                tokens := tokens + count(text[start : start + _SLICE]) - overhead
            ) > tokenizer.context:
                raise _too_long(len(turns) > 1, tokenizer)
            time.sleep(pause)


class Example(Validated):
    question: str
    solution: str


class Turn(Validated):
    role: Literal["user", "assistant"]
    content: str


class Prompt(Validated):
    """An instruction and worked examples, which the model reads before each question."""

    system: str = ""
    examples: tuple[Example, ...] = ()
    # A chat's earlier turns. Left out when empty, because profiles and cache keys hold the dump.
    history: tuple[Turn, ...] = Field(default=(), exclude_if=lambda turns: not turns)

    def messages(self, question: str) -> list[dict[str, str]]:
        turns = [("system", self.system)] if self.system else []
        for example in self.examples:
            turns += [("user", example.question), ("assistant", example.solution)]
        turns += [(turn.role, turn.content) for turn in self.history]
        turns.append(("user", question.strip().replace("\r\n", "\n")))
        return [{"role": role, "content": _composed(text)} for role, text in turns]

    def encode(self, question: str, tokenizer: Tokenizer) -> tuple[int, ...]:
        """Return the prompt's tokens, or refuse a question that leaves no room for a reply."""
        check_question(question)
        check_length([*(turn.content for turn in self.history), question.strip()], tokenizer)
        ids = tokenizer.encode_chat(self.messages(question))
        if len(ids) + _SHORTEST_REPLY > tokenizer.context:
            raise _too_long(bool(self.history), tokenizer, f": with the prompt it takes {len(ids)}")
        return ids


def _composed(text: str) -> str:
    """Join accents to their letters. Stored apart, as macOS does, they are tokens of their own."""
    # Long runs of marks are cut up, because `normalize` takes quadratic time over them.
    return "".join(normalize("NFC", part) for part in re.split(r"([^\w\0-\x7f]{32})", text))


def _too_long(is_conversation: bool, tokenizer: Tokenizer, detail: str = "") -> QuestionError:
    what = "conversation" if is_conversation else "question"
    return QuestionError(
        f"the {what} is longer than the context of {tokenizer.context} tokens allows{detail}"
    )
