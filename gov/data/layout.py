"""Decides from a row's column names what each column is for, and writes the row's question."""

from dataclasses import dataclass
from string import Formatter
from typing import Any

from gov.data import names
from gov.data.options import find_option_columns
from gov.data.row import Names, Row, fold, is_named, quote
from gov.errors import InputError

# Holds the options' place in a template until the whole file has settled their order.
OPTIONS_HERE = "\0options\0"
_NAME_QUESTION = "name it with --question-column, or write a --template"
NAME_ANSWER = "name it with --answer-column"
_TOTALS = ("total", "totals", "grandtotal", "sum")
# Published layouts that do not word their question: columns, template, answer column.
_WORDINGS = (
    ({"code", "input", "output"}, "{code}\n\nWhat does the call f({input}) return?", "output"),
    ({"premise", "question", "choice1", "label"}, "{premise} What is the {question}?", "label"),
)
# StrategyQA, OpenBookQA, PubMedQA and GPQA, whose other columns are all the annotators' notes.
_ANNOTATED = (
    {"term", "facts"},
    {"fact1", "answerkey"},
    {"longanswer", "finaldecision"},
    {"prerevisionquestion"},
)


@dataclass(frozen=True)
class Columns:
    """The user's choice of question column, answer column or question template."""

    question: str | None = None
    answer: str | None = None
    template: str | None = None

    def __post_init__(self) -> None:
        if self.template is not None and self.question:
            raise InputError("give --template or --question-column, not both")

    @property
    def wanted(self) -> tuple[Names, Names]:
        return (
            ((self.question,),) if self.question else names.QUESTION,
            ((self.answer,),) if self.answer else names.ANSWER,
        )


class Layout:
    """The role of every column, for all rows that have the same columns."""

    def __init__(self, row: Row, given: Columns) -> None:
        template, (questions, answers) = given.template, given.wanted
        for columns, wording, answer in _WORDINGS if given == Columns() else ():
            if columns <= set(row.columns) and _needs_wording(row):
                template, answers = wording, ((answer,),)
        self.options = find_option_columns(row)
        self.question = None if template is not None else self._question(row, questions)
        self.answer = _answer_column(row, answers)
        self.parts = [] if template is None else self._parse(row, template)
        taken = {self.question, self.answer, *self.options.columns, *(c for _, c in self.parts)}
        rest = [column for column in row.columns if column not in taken]
        self.passages = [c for c in rest if names.is_passage(c) and given.template is None]
        self.left_out = [column for column in rest if column not in self.passages]
        annotated = any(marks <= set(map(fold, row.columns)) for marks in _ANNOTATED)
        checked = [] if annotated or given.template is not None else self.left_out
        self.unknown = {column for column in checked if not names.is_harmless(column)}

    def question_of(self, row: Row) -> str:
        """Return the row's question, after its passages and without its options."""
        if self.question is None:
            listed = self.options.whole
            question = "".join(
                text
                + (OPTIONS_HERE if column and column == listed else _prose(row, row.get(column)))
                for text, column in self.parts
            ).strip()
        else:
            question = row.text(self.question)
        if not question:
            raise row.error(f"the question ({self.question or 'the template'!r}) is blank")
        if row.delimiter and len(question) < 20 and fold(question) in _TOTALS:
            raise row.error(f"{quote(question)} is a totals row, not a problem; remove it")
        for column in reversed(self.passages):
            if (passage := _prose(row, row.get(column))) not in question:
                # Word problems are often cut in two, in the middle of a sentence.
                runs_on = fold(column) in ("body", "context", "passage")
                whole = isinstance(cell := row.get(column), list | dict) and len(cell) > 1
                question = passage + (" " if runs_on and not whole else "\n\n") + question
        return question

    def _question(self, row: Row, questions: Names) -> str:
        usual = questions is names.QUESTION
        column = row.find(questions, _NAME_QUESTION)
        if column is None and usual and self.options.columns:
            column = row.find(names.STEM, _NAME_QUESTION)
        if column is None:
            what = "question column" if usual else f"column {questions[0][0]!r}"
            raise row.missing(what, _NAME_QUESTION)
        return column

    def _parse(self, row: Row, template: str) -> list[tuple[str, str | None]]:
        """Split a template into texts and the columns after them. A field is only ever a name."""
        advice = "write {column} for a column, and {{ or }} for a brace"
        try:
            pieces = list(Formatter().parse(template))
        except ValueError as error:
            raise InputError(f"the template is broken ({error}); {advice}") from None
        parts = []
        for text, field, spec, conversion in pieces:
            column = None
            if field is not None:
                field += (f"!{conversion}" if conversion else "") + (f":{spec}" if spec else "")
                if not (column := row.find(((field,),))):
                    raise row.missing(f"column {quote(field)} for the template", advice)
                if column == self.answer:
                    raise row.error(f"the template would show the answer, {column!r}; take it out")
            parts.append((text, column))
        if not any(column for _, column in parts):
            raise InputError(f"the template names no column; {advice}")
        return parts


def unnested(row: Row) -> Row:
    """Return the row with the fields of a `question` object, such as `stem`, as columns."""
    if "question" not in row.columns or not isinstance(inner := row.get("question"), dict):
        return row
    cells = {column: value for column, value in row.items() if column != "question"}
    for key, value in inner.items():
        name = "question" if key in ("stem", "text") else key
        cells[f"question.{key}" if name in cells else name] = value
    return Row.of(row.where, cells)


def _needs_wording(row: Row) -> bool:
    """Return whether a row is CRUXEval's or COPA's, whose cells do not form a question."""
    if "code" in row.columns:
        return "def f(" in str(row.get("code"))
    return row.get("question") in ("cause", "effect")


def _answer_column(row: Row, answers: Names) -> str | None:
    """Return the answer's column. Of two names that tie, one with a null cell is passed over."""
    filled = Row(row.where, [column for column, value in row.items() if value is not None], ())
    for tier in answers:
        if named := [column for column in row.columns if is_named(column, (tier,))]:
            return filled.find((tier,), NAME_ANSWER) or named[0]
    return None


def _prose(row: Row, value: Any) -> str:
    """Return a cell as text, with a line for each item of a list or object."""
    if isinstance(value, dict):
        kept = {k: v for k, v in value.items() if not names.reveals_answer(k)}
        lengths = {len(item) if isinstance(item, list) else 0 for item in kept.values()}
        if len(lengths) == 1 and all(lengths):  # parallel lists, such as titles and their texts
            value = [list(items) for items in zip(*kept.values(), strict=True)]
        else:
            value = [f"{key}: {_prose(row, item)}" for key, item in kept.items()]
    if not isinstance(value, list):
        return row.as_text(value, "a passage")
    texts = [_prose(row, item) for item in value]
    # Short items are a table's cells or a list of numbers.
    short = all(len(text) < 30 and "|" not in text and text[-1:] != "." for text in texts)
    return (" | " if short else "\n").join(texts).strip()
