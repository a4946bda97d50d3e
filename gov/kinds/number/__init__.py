"""Questions with a short answer, above all a number that arithmetic leads to."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from gov import answers
from gov.backends.protocol import Token, text_of
from gov.kinds.number import claims, repair
from gov.kinds.number.checks import CHECKS
from gov.kinds.number.examples import PROMPT
from gov.kinds.protocol import Kind
from gov.kinds.signals import LOGIT_SIGNALS, logit_signals
from gov.text.arithmetic import NUMBER, plain, with_digits

SIGNALS = (*LOGIT_SIGNALS, "unused_numbers", "false_equation")
_DIGIT_OR_OPERATOR = re.compile(r"[\d+*/=-]")


@dataclass(frozen=True)
class Number(Kind):
    """It also reads option letters, and one of `labels` where the answers are a closed set."""

    labels: tuple[str, ...] = ()
    prompt, checks = PROMPT, CHECKS

    def answer(self, question: str, reply: str) -> str | None:
        return answers.answer_of(reply, question, self.labels)

    def bare(self, answer: str) -> str:
        return answers.bare(answer)

    def states_answer(self, text: str) -> bool:
        return answers.extract(text) is not None

    def equal(self, first: str, second: str) -> bool:
        return answers.equivalent(first, second)

    def claim(self, step: str) -> Hashable | None:
        return claims.claim(step)

    def claim_tokens(self, tokens: Sequence[Token]) -> list[Token]:
        return [token for token in tokens if _DIGIT_OR_OPERATOR.search(token.text)]

    def signals(self, question: str, tokens: Sequence[Token]) -> dict[str, float]:
        reply = text_of(tokens)
        return logit_signals(tokens, self.claim_tokens(tokens)) | {
            "unused_numbers": min(_unused_numbers(question, reply), 2),
            "false_equation": float(repair.has_false_equation(reply, question)),
        }

    def correction(self, question: str, text: str) -> tuple[int, str] | None:
        return repair.correction(text, question)


def _unused_numbers(question: str, reply: str) -> int:
    """Count the question's numbers that the reply leaves out. A percentage may be a factor."""
    used = _numbers(with_digits(plain(reply)))
    forms = ({n, n / 100, 1 + n / 100, 1 - n / 100} for n in _numbers(question))
    return sum(not used & {round(form, 9) for form in each} for each in forms)


def _numbers(text: str) -> set[float]:
    return {round(float(found.replace(",", "")), 9) for found in re.findall(NUMBER, text)}
