"""Turns rows into problems."""

import re
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.resources import as_file, files
from itertools import islice
from os.path import exists, expanduser, isfile
from pathlib import Path

from gov.data import hub
from gov.data.files import file_rows
from gov.data.options import chosen_option, read_options, readings, show_options
from gov.data.references import bare_answer, closed_labels
from gov.data.row import Names, Row, count_known, fold, quote
from gov.errors import InputError

_PUZZLE = ("puzzles", "puzzle", "numbers", "nums")
QUESTION: Names = [
    ("question", "problem", "input", "prompt", "query", "instruction", "question_text"),
    ("questions", "problems", "inputs", "problem_statement", "q"),
    _PUZZLE,
]
_ANSWER: Names = [
    ("final_answer", "correct_answer", "answer_key"),
    ("answer", "target", "correct", "label", "ground_truth", "gold", "reference", "expected"),
    ("answers", "targets", "gold_answer", "expected_answer", "expected_output", "answer_index"),
    ("solution",),
]
_CONTEXT: Names = [("body", "context", "passage")]
_NAME_QUESTION = "name it with --question-column"
_NAME_ANSWER = "name it with --answer-column"
_EVIDENCE_ROWS = 1000

_Rows = Callable[[], Generator[Row, None, None]]


@dataclass(frozen=True)
class Problem:
    id: str
    """The row's number among the data rows, from 1."""
    question: str
    """The full text for the model, options included."""
    answer: str | None
    """The bare reference: "18", "(B)", or LaTeX."""
    numbers: tuple[int, ...] | None = None
    """Set for a Game of 24 puzzle, which is graded by checking the expression."""
    labels: tuple[str, ...] = ()
    """The file's references, sorted, if they are a few recurring words such as yes and no."""
    aliases: tuple[str, ...] = ()
    """Other answers that the file accepts, besides `answer`."""


def load_problems(
    data: str | Path | None,
    *,
    limit: int | None = None,
    skip: int = 0,
    question_column: str | None = None,
    answer_column: str | None = None,
    need_answers: bool = True,
) -> list[Problem]:
    """Read a benchmark by name, a file, or with `None` the embedded set, up to the limit."""
    if limit is not None and limit < 1:
        raise InputError(f"limit must be 1 or more, not {limit}")
    if skip < 0:
        raise InputError(f"skip must be 0 or more, not {skip}")
    question = [(question_column,)] if question_column else QUESTION
    answer = [(answer_column,)] if answer_column else _ANSWER
    source = _source(data, [question, answer])
    reader = _Reader(source, question, answer, need_answers)
    problems: list[Problem] = []
    number = 0
    with closing(source()) as rows:
        for number, row in enumerate(rows, 1):
            if number > skip:
                problems.append(reader.problem(str(number), row))
                if len(problems) == limit:
                    break
    name = "the embedded set" if data is None else data
    if not number:
        raise InputError(f"{name}, line 1: the file is empty or has no data rows")
    if not problems:
        raise InputError(f"cannot skip {skip} rows: {name} has only {number}")
    answers = {problem.id: problem.answer for problem in problems}
    with closing(source()) as rows, suppress(InputError):
        for number, row in enumerate(islice(rows, _EVIDENCE_ROWS), 1):
            answers[str(number)] = reader.problem("", row).answer
    labels = closed_labels(filter(None, answers.values()))
    return [replace(problem, labels=labels) for problem in problems] if labels else problems


def _source(data: str | Path | None, wanted: list[Names]) -> _Rows:
    if data is None:
        return _embedded_rows
    # Unlike Path's methods, these do not raise on an overlong name or an unknown ~user.
    path = expanduser(data)  # noqa: PTH111
    if isinstance(data, str) and not isfile(path):  # noqa: PTH113
        if benchmark := hub.find_benchmark(data):
            return partial(hub.hub_rows, benchmark)
        if not exists(path):  # noqa: PTH110
            raise InputError(f"{data!r} is neither a file nor a benchmark ({hub.NAMES})")
    return partial(file_rows, Path(path), wanted)


def _embedded_rows() -> Generator[Row, None, None]:
    with as_file(files("gov.data") / "problems.jsonl") as path:
        yield from file_rows(path, [])


@dataclass
class _Reader:
    source: _Rows
    question: Names
    answer: Names
    need_answers: bool

    def problem(self, id: str, row: Row) -> Problem:
        asked = row.find(self.question, _NAME_QUESTION)
        if asked is None:
            raise row.missing(_describe("question", self.question), _NAME_QUESTION)
        column = row.find(self.answer, _NAME_ANSWER)
        if numbers := _puzzle(row, asked, column):
            return Problem(id, _ask_for_24(numbers), "24", numbers)
        if column is None and (self.need_answers or self.answer is not _ANSWER):
            raise row.missing(_describe("answer", self.answer), _NAME_ANSWER)

        question, answer = _question(row, asked), row.text(column)
        if options := read_options(row):
            if not _lists(question, options):
                question += "\n" + show_options(options)
            answer = answer and chosen_option(row, column, options, lambda: self.usual_readings)
        else:
            answer = bare_answer(row, answer)
        if self.need_answers and not answer:
            raise row.error(f"the answer ({column!r}) is blank")
        return Problem(id, question, answer or None)

    @cached_property
    def usual_readings(self) -> set[str]:
        """The ways to take an option's answer that fit all of the file's first rows.

        A pass of its own, so that skip and limit cannot change what a row means.
        """
        fits: list[set[str]] = []
        with closing(self.source()) as rows, suppress(InputError):
            for row in islice(rows, _EVIDENCE_ROWS):
                if found := readings(read_options(row), row.text(row.find(self.answer))):
                    fits.append(set(found))
        return set.intersection(*fits) if fits else set()


def _describe(role: str, names: Names) -> str:
    return f"column {names[0][0]!r}" if len(names) == 1 else f"{role} column"


def _question(row: Row, column: str) -> str:
    question = row.text(column)
    if not question:
        raise row.error(f"the question ({column!r}) is blank")
    if row.delimiter and fold(question) in ("total", "totals", "grandtotal", "sum"):
        raise row.error(f"{quote(question)} is a totals row, not a problem; remove it")
    context = row.text(row.find(_CONTEXT)) if fold(column) == "question" else ""
    return question if context in question else f"{context} {question}"


def _lists(question: str, options: dict[str, str]) -> bool:
    return show_options(options).removeprefix("Options:") in question


def _puzzle(row: Row, column: str, answer_column: str | None) -> tuple[int, ...] | None:
    """The numbers of a Game of 24 row; None for any other, such as a puzzle in prose."""
    if not count_known([column], [[_PUZZLE]]):
        return None
    text = str(row.get(column))
    if not re.fullmatch(r"[\d\s,;'\[\]()]+", text):
        return None
    numbers = re.findall(r"\d+", text)
    if len(numbers) != 4 or max(map(len, numbers)) > 9:
        raise row.error(f"a Game of 24 puzzle is four whole numbers, not {quote(text)}")
    target = row.text(answer_column)
    if target.isdigit() and target != "24":
        raise row.error(f"{quote(text)} reads as a Game of 24 puzzle, but its answer is {target}")
    return tuple(map(int, numbers))


def _ask_for_24(numbers: tuple[int, ...]) -> str:
    return (
        f"Write an expression that makes 24 from the numbers {', '.join(map(str, numbers))}. "
        "Use each number exactly once, with only +, -, *, / and parentheses."
    )
