"""Grade a model's output against a reference."""

from gov.answers.cleaning import MAX_LENGTH, clean, words
from gov.answers.comparison import equivalent
from gov.answers.conclusions import conclusion
from gov.answers.statements import extract, visible
from gov.text.steps import sentence_ends


def is_correct(model_output: str, expected: str) -> bool:
    """Say whether an output, or a bare answer, gives the expected answer and no other.

    `expected` is a bare reference, or a solution that states one, such as GSM8K's "#### 18".
    """
    reference, reply = extract(expected) or expected.strip(), visible(model_output)
    if not (reference and reply):
        return False
    if reply == reference:
        return True
    if (answer := conclusion(reply)) is not None and equivalent(answer, reference):
        return True
    # A bare answer can look like a sentence or like working: "y = 2x + 3".
    bare = len(reply) <= MAX_LENGTH and next(sentence_ends(reply)) == len(reply)
    bare = bare and len(words(reply)) <= len(words(clean(reply))) + 2
    return bare and extract(reply) is None and equivalent(reply, reference)
