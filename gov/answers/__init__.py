"""Find the answer in a model's output, compare answers, and grade them. No torch."""

from gov.answers.choices import as_option, options
from gov.answers.comparison import equivalent
from gov.answers.conclusions import conclusion
from gov.answers.game24 import solves_24
from gov.answers.grading import is_correct
from gov.answers.statements import extract

__all__ = ["as_option", "conclusion", "equivalent", "extract", "is_correct", "options", "solves_24"]
