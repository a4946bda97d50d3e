"""Reads a multiple-choice row's options, and finds the one that its answer means."""

import ast
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import takewhile
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

from gov.data import names
from gov.data.row import Row, fold, quote
from gov.errors import InputError

MARKED = "mark"
_NUMBERINGS = (LETTERS.lower(), [str(n) for n in range(27)], [str(n) for n in range(1, 28)])


class OptionColumns(NamedTuple):
    columns: Sequence[str] = ()
    whole: str | None = None  # the one column that holds all of the options
    scored: bool = False  # that column also marks the right one
    distractors: bool = False  # the columns hold the wrong options only


@dataclass(frozen=True)
class Choice:
    """A row's options. `picks` maps each way to read its answer to the option that it selects."""

    where: str
    texts: Sequence[str]
    answer: str
    picks: dict[str, int]
    from_zero: bool = False  # the options' own columns are numbered from 0

    def positions(self, ways: set[str]) -> set[int]:
        return {self.picks[way] for way in ways & self.picks.keys() or self.picks}

    def right_option(self, ways: set[str]) -> int | None:
        """Return the right option's position, given the `ways` that fit every row of the file."""
        if not self.picks:
            return None
        if self.from_zero and "index from 0" in ways:
            ways = ways - {"index from 1"}
        if not ways and all(way.startswith("index") for way in self.picks):
            why = "is an index, but no one way of counting fits the whole file"
        elif len(positions := self.positions(ways)) > 1:
            found = (f"({LETTERS[index]}) by {way}" for way, index in self.picks.items())
            why = f"could be {' or '.join(found)}, and no other row settles it"
        else:
            return positions.pop()
        advice = "write its letter in brackets"
        raise InputError(f"{self.where}: the answer {quote(self.answer)} {why}; {advice}")

    def shuffled(self, seed: str) -> list[int]:
        """Return an order of the options that is the same on every machine and run."""
        keys = [sha256(json.dumps([seed, text]).encode()).digest() for text in self.texts]
        return sorted(range(len(keys)), key=keys.__getitem__)


def find_option_columns(row: Row) -> OptionColumns:
    if column := row.find(names.OPTIONS):
        return OptionColumns([column], column)
    if column := row.find(names.SCORED_OPTIONS):
        return OptionColumns([column], column, scored=True)
    if wrong := [column for column in row.columns if names.DISTRACTOR.fullmatch(fold(column))]:
        return OptionColumns(wrong, distractors=True)
    for prefix, columns in series(row.columns).items():
        # Columns a and b alone are more likely a sum's operands.
        if names.OPTION_PREFIX.fullmatch(prefix) and (prefix or columns[0] == "A" or columns[2:]):
            return OptionColumns(columns)
    return OptionColumns()


def series(columns: Iterable[str]) -> dict[str, list[str]]:
    """Group numbered columns, such as opa, opb or choice0, choice1, by their prefix."""
    named, found = {fold(column): column for column in columns}, dict[str, list[str]]()
    for name in named:
        for marks in _NUMBERINGS:
            if name.endswith(marks[0]):
                run = list(takewhile(named.__contains__, (name[:-1] + mark for mark in marks)))
                if len(run) > max(1, len(found.get(name[:-1], ()))):
                    found[name[:-1]] = [named[member] for member in run]
    return found


def read_choice(row: Row, where: OptionColumns, answer_column: str | None) -> Choice | None:
    """Return the row's options and what its answer may mean, or None for an open question."""
    labels, values = _cells(row, where)
    if not values:
        return None
    if where.scored:  # the options are the keys of their scores, or a list beside them
        scores, values = (labels, values) if isinstance(values[0], str) else (values, labels)
        right = [index for index, score in enumerate(scores) if score == 1]
        if len(right) != 1 or len(scores) != len(values):
            raise row.error(f"{where.whole!r} must give exactly one option the score 1")
    answer = "" if where.scored else row.text(answer_column)
    if where.distractors:
        values, right = [answer, *values], [0]
    texts = [row.as_text(value, where.columns[0]) for value in values]
    if not 2 <= len(texts) <= len(LETTERS) or not all(texts):
        raise row.error(
            f"expected 2 to 26 options in {where.columns[0]!r}, none blank, as a list or "
            f"separated by '|', not {quote(str(texts))}"
        )
    while all(bare := [_unlabelled(*pair) for pair in zip(LETTERS, texts, strict=False)]):
        texts = bare
    if where.scored or where.distractors:
        return Choice(row.where, texts, texts[right[0]], {MARKED: right[0]})
    own = [str(label).upper() for label in labels]
    picks = readings(own if len(set(own)) == len(texts) else LETTERS, texts, answer)
    if not picks and answer.endswith(".0"):  # how a data frame writes a column with gaps
        picks = readings(LETTERS, texts, answer[:-2])
    if answer and not picks:
        raise row.error(f"the answer {quote(answer)} is not an option's letter, index or text")
    return Choice(row.where, texts, answer, picks, where.columns[0].endswith("0"))


def readings(labels: Sequence[str], texts: Sequence[str], answer: str) -> dict[str, int]:
    """Return every way to read this answer, with the position of the option that it picks."""
    found: dict[str, int] = {}
    for index, (label, text) in enumerate(zip(labels, texts, strict=False)):
        if answer.strip("().").upper() == label or _unlabelled(LETTERS[index], answer) == text:
            found["label"] = index
        if answer == text or (answer.casefold() == text.casefold() and "text" not in found):
            found["text"] = index
        for base in (0, 1):
            if answer == str(index + base):
                found[f"index from {base}"] = index
    if "label" in found and answer.isdigit():  # the file's own numbering outranks counting
        return {"label": found["label"]}
    return found


def lettered(texts: Iterable[str]) -> str:
    return "\n".join(f"({letter}) {text}" for letter, text in zip(LETTERS, texts, strict=False))


def _cells(row: Row, where: OptionColumns) -> tuple[list[Any], list[Any]]:
    """Return the options' labels in the file, if it gives any, and their values."""
    if where.whole is None:
        values: list[Any] = []
        for column in where.columns:
            several = where.distractors and fold(column).endswith("s")
            values += _split(row, column, "|;") if several else [row.text(column)]
        while values and not values[-1]:
            values.pop()
        return [], values
    value = _split(row, where.whole, "|")
    if isinstance(value, dict):
        for texts, labels in (("text", "label"), ("choices", "labels")):
            if isinstance(value.get(texts), list):
                return value[labels] if isinstance(value.get(labels), list) else [], value[texts]
        return list(value), list(value.values())
    for text, label in (("text", "label"), ("value", "key")):
        if all(isinstance(item, dict) and text in item for item in value):
            return [item.get(label) for item in value], [item[text] for item in value]
    return [], value


def _split(row: Row, column: str, separators: str) -> list[Any] | dict[Any, Any]:
    """Read the options in one cell: a list or object, its JSON or Python text, or plain text."""
    if isinstance(value := row.get(column), list | dict):
        return value
    if (text := row.text(column)).startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(value := parse(text), list | dict):
                    return value
    return text.split(next((s for s in "\n" + separators if s in text), "\n")) if text else []


def _unlabelled(letter: str, text: str) -> str:
    """Return what follows a label such as "B)" or "(b)", or nothing if the text has none."""
    label = re.match(rf"\(?{letter}(?:\s?\)|[.:]\s)", text, re.IGNORECASE)
    return text[label.end() :].strip() if label else ""
