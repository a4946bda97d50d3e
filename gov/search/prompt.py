"""The conversation that a question is put in."""

from typing import Literal
from unicodedata import normalize

from pydantic import Field

from gov.backends.protocol import Codec
from gov.errors import InputError
from gov.validated import Validated

_SHORTEST_REPLY = 16
_LONGEST_TOKEN = 64  # in characters; anything longer than this allows is refused untokenised


def check_question(question: str) -> None:
    """What can be said before a model is loaded."""
    if not isinstance(question, str):
        raise InputError(f"a question must be text, not {type(question).__name__}")
    if not question.strip():
        raise InputError("the question is empty")
    try:
        question.encode()
    except UnicodeError as error:
        raise InputError("the question is not valid UTF-8 text") from error


class Example(Validated):
    question: str
    solution: str


class Turn(Validated):
    role: Literal["user", "assistant"]
    content: str


class Prompt(Validated):
    system: str = (
        "Solve the problem step by step, one short step a line. "
        'End with a line that starts with "The answer is".'
    )
    examples: tuple[Example, ...] = (
        Example(
            question="A library has 6 shelves with 14 books on each. It lends out 19 books. "
            "How many books are left?",
            solution="The shelves hold 6 * 14 = 84 books.\n"
            "After lending, 84 - 19 = 65 books are left.\nThe answer is 65.",
        ),
        Example(
            question="The kettle is heavier than the pan, and the pan is heavier than the cup. "
            "Which is the lightest?\nOptions:\n(A) the pan\n(B) the cup\n(C) the kettle",
            solution="From heaviest to lightest, the order is kettle, pan, cup.\n"
            "The lightest is the cup, which is option (B).\nThe answer is (B).",
        ),
        Example(
            question="Mira cycles 18 km on Friday and half as far on Saturday. On Sunday she "
            "cycles 5 km more than on Saturday. How far does she cycle in all?",
            solution="On Saturday she cycles 18 / 2 = 9 km.\nOn Sunday she cycles 9 + 5 = 14 km.\n"
            "In all she cycles 18 + 9 + 14 = 41 km.\nThe answer is 41.",
        ),
    )
    # A chat's earlier turns. Left out when empty, because profiles and cache keys hold the dump.
    history: tuple[Turn, ...] = Field(default=(), exclude_if=lambda turns: not turns)

    def messages(self, question: str) -> list[dict[str, str]]:
        turns = [("system", self.system)] if self.system else []
        for example in self.examples:
            turns += [("user", example.question), ("assistant", example.solution)]
        turns += [(turn.role, turn.content) for turn in self.history]
        turns.append(("user", question.strip().replace("\r\n", "\n")))
        # An accent stored apart from its letter, as macOS does, would be tokens of its own.
        return [{"role": role, "content": normalize("NFC", text)} for role, text in turns]

    def encode(self, question: str, codec: Codec) -> tuple[int, ...]:
        check_question(question)
        messages, what = self.messages(question), "conversation" if self.history else "question"
        too_long = f"the {what} is longer than the context of {codec.context} tokens allows"
        if sum(len(message["content"]) for message in messages) > codec.context * _LONGEST_TOKEN:
            raise InputError(too_long)
        ids = codec.encode_chat(messages)
        if len(ids) + _SHORTEST_REPLY > codec.context:
            raise InputError(f"{too_long}: with the prompt it takes {len(ids)}")
        return ids
