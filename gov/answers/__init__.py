"""Finds the answer in a model's output, compares answers, and grades them. It needs no torch."""

from gov.answers.choices import as_option, options
from gov.answers.cleaning import bare
from gov.answers.comparison import equivalent
from gov.answers.conclusions import conclusion
from gov.answers.game24 import solves_24
from gov.answers.grading import answer_of, is_correct, matches
from gov.answers.statements import extract

__all__ = [
    "answer_of",
    "as_option",
    "bare",
    "conclusion",
    "equivalent",
    "extract",
    "is_correct",
    "matches",
    "options",
    "solves_24",
]
