"""Extract a reply's answer, and grade it against a reference."""

import re
from collections.abc import Sequence

from gov.answers.choices import as_option
from gov.answers.cleaning import MAX_LENGTH, clean, words
from gov.answers.comparison import equivalent
from gov.answers.conclusions import implied_answer
from gov.answers.labels import label_in
from gov.answers.statements import stated_answer
from gov.text.steps import sentence_ends
from gov.text.thinking import visible


def answer_of(reply: str, question: str = "", labels: Sequence[str] = ()) -> str | None:
    """Return the answer that a reply gives, with its unit, or None if it gives none.

    The text of one of the question's options becomes its letter. Where answers come from a closed
    set of `labels`, the result is one of them, unless the reply states some other answer.
    """
    reply = visible(reply)
    stated = stated_answer(reply)
    answer = stated or implied_answer(reply)
    if labels:
        if label := label_in(stated or reply, labels):
            return as_option(question, label)
        if answer and re.fullmatch(r"(?i)yes|no|true|false", answer):
            return next((label for label in labels if equivalent(label, answer)), stated)
        named = "|".join(map(re.escape, labels))
        answer = None if re.search(rf"(?i)\b(?:{named})\b", stated or "") else stated
    elif answer and re.fullmatch(r"\d+(?: [A-Z]\w+)+", answer) and "how many" in question.lower():
        answer = clean(answer.lower())  # "12 Skittles" is then a count, and no title
    return answer and as_option(question, answer)


def matches(answer: str | None, expected: str, question: str = "") -> bool:
    """Say whether an answer that was already extracted is the expected one.

    `expected` is a bare reference, or a solution that states one, such as GSM8K's "#### 18".
    """
    reference = stated_answer(visible(expected)) or expected.strip()
    if not (answer and reference):
        return False
    letter = as_option(question, answer)
    return equivalent(answer, reference) or (
        bool(re.fullmatch(r"\([A-Z]\)", letter))
        and equivalent(letter, as_option(question, reference))
    )


def is_correct(
    model_output: str, expected: str, question: str = "", labels: Sequence[str] = ()
) -> bool:
    """Say whether an output, or a bare answer, gives the expected answer and no other."""
    reply = visible(model_output)
    if reply and reply == expected.strip():
        return True
    if (answer := answer_of(model_output, question, labels)) is not None:
        return matches(answer, expected, question)
    # A bare answer can be too long to pass for a short one.
    whole = 0 < len(reply) <= MAX_LENGTH and next(sentence_ends(reply)) == len(reply)
    return whole and len(words(reply)) <= len(words(clean(reply))) + 2 and matches(reply, expected)
