"""The usual names of columns. A name that is missing here causes a refusal, never a misreading."""

import re
from functools import lru_cache

from gov.data.row import Names, fold, is_named

PUZZLE = ("puzzles", "puzzle", "numbers", "nums")
QUESTION: Names = (
    ("question", "problem", "input", "prompt", "query", "instruction", "question_text"),
    ("questions", "problems", "inputs", "problem_statement", "q"),
    PUZZLE,
    ("question_stem", "stem"),
)
# These ask nothing by themselves, so they are the question only where options complete them.
STEM: Names = (("goal", "sentence", "ctx", "startphrase"),)
ANSWER: Names = (
    ("final_answer", "correct_answer", "answer_key"),
    ("answer", "target", "correct", "label", "ground_truth", "gold", "reference", "expected"),
    ("answers", "targets", "gold_answer", "expected_answer", "expected_output", "answer_index"),
    ("solution",),
    ("answer_idx", "answer_number", "correct_option", "cop", "final_decision", "best_answer"),
    ("correct_answers", "golden_answers", "answers_spans", "gold_label", "correct_answer_num"),
)
OPTIONS: Names = (("options", "choices", "answer_choices", "answer_options"), ("endings",))
SCORED_OPTIONS: Names = (("target_scores", "mc1_targets"),)
OPTION_PREFIX = re.compile(r"|op|opt|ans|sol|(?:mc)?answer|option|choice|ending|alternative")
DISTRACTOR = re.compile(r"(?:distractor|(?:incorrect|wrong)(?:answer|option|choice))s?\d*")
# Marks the fields of the object that wraps a whole JSON file.
WRAPPER = "file."

_PASSAGE = re.compile(
    r"(?:(?:flores)?passage|context|body|article|narrative|story|paragraph|document|premise|ctx"
    r"|table|taskprefix)s?"
)
# These would give the answer away, even from inside a passage.
_REVEALING = "answer solution pred prediction supporting selected"
_WORKINGS = """explanation exp rationale reason reasoning cot cotcontent step decomposition equation
    formula support supportingfact aliase validatedanswer target correct label response output"""
_METADATA = """id idx uid qid index url link title subject topic category type level difficulty
    domain tag keyword metamapphrase note comment remark author canary license meta metadata"""
_HARMLESS = frozenset(f"{_REVEALING} {_WORKINGS} {_METADATA}".split())


def is_passage(column: str) -> bool:
    return bool(_PASSAGE.fullmatch(fold(column)))


@lru_cache(maxsize=4096)
def last_word(column: str) -> str:
    """Return the word that says what a column holds: "id" for passage_id or passageID."""
    return "".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", column)[-1:]).lower()


def reveals_answer(column: str) -> bool:
    return last_word(column) in _REVEALING.split()


@lru_cache(maxsize=4096)
def is_harmless(column: str) -> bool:
    """Return whether a column's name shows that it is metadata or part of the answer."""
    if column.startswith(WRAPPER) or is_named(column, ANSWER):
        return True
    words = {fold(column), last_word(column)} - {"answers", "labels"}  # these may be the options
    return any(word.removesuffix("s") in _HARMLESS for word in words)
