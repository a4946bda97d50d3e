"""A multiple-choice row's options, and which of them its answer means."""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
from string import ascii_uppercase as LETTERS
from typing import Any

from gov.data.row import Row, fold, quote

_LIST = [("options", "choices", "answer_choices", "answer_options")]
_PREFIXES = ("", "option", "choice", "answer")


def read_options(row: Row) -> dict[str, str]:
    """Each option's text by its label in the file, in order. Empty for an open question."""
    column = row.find(_LIST)
    value: Any = row.get(column) if column else _from_columns(row)
    if not isinstance(value, list | dict):
        value = _split(row.spell(value, column))
    if not value:
        return {}
    labels: list[object] = []
    if isinstance(value, dict) and isinstance(value.get("text"), list):
        labels, value = value.get("label") or [], value["text"]
    elif isinstance(value, dict):
        labels, value = list(value), list(value.values())
    texts = [row.spell(option, column) for option in value]
    if not 2 <= len(texts) <= len(LETTERS) or not all(texts):
        raise row.error(
            "expected 2 to 26 options, none blank, as a list or separated by '|', "
            f"not {quote(str(texts))}"
        )
    while all(bare := [_unlabelled(*pair) for pair in zip(LETTERS, texts, strict=False)]):
        texts = bare
    names = [str(label).upper() for label in labels]
    return dict(zip(names if len(set(names)) == len(texts) else LETTERS, texts, strict=False))


def show_options(options: dict[str, str]) -> str:
    lines = (f"({LETTERS[index]}) {text}" for index, text in enumerate(options.values()))
    return "\n".join(["Options:", *lines])


def readings(options: dict[str, str], answer: str) -> dict[str, int]:
    """Every way to take this answer, with the position of the option that each one picks."""
    found: dict[str, int] = {}
    for index, (label, text) in enumerate(options.items()):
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


def chosen_option(
    row: Row, column: str | None, options: dict[str, str], usual: Callable[[], set[str]]
) -> str:
    """The answer as "(B)". `usual` gives the readings that fit the file's other rows."""
    answer = row.text(column)
    found = readings(options, answer)
    if not found:
        raise row.error(f"the answer {quote(answer)} is not an option's letter, index or text")
    if len(set(found.values())) > 1:
        found = {way: index for way, index in found.items() if way in usual()} or found
    if len(found) > 1 and "index from 0" in found and isinstance(row.get(column), int):
        found.pop("index from 1", None)  # a program wrote it, and programs count from 0
    if len(set(found.values())) > 1:
        ways = " or ".join(f"({LETTERS[index]}) by {way}" for way, index in found.items())
        raise row.error(f"the answer {quote(answer)} could be {ways}; write its letter in brackets")
    return f"({LETTERS[next(iter(found.values()))]})"


def _from_columns(row: Row) -> list[str]:
    """Options in a column each: A, B, ... or option_a, ... or choice1, ..."""
    cells = {fold(column): column for column in row.columns}
    for prefix in _PREFIXES:
        for marks in ("abcdefghij", "123456789") if prefix else ("abcdefghij",):
            # Columns a and b alone are more likely a sum's operands.
            if all(prefix + mark in cells for mark in marks[: 2 if prefix else 3]):
                texts = [row.text(cells.get(prefix + mark)) for mark in marks]
                while texts and not texts[-1]:
                    texts.pop()
                return texts
    return []


def _split(text: str) -> Any:
    """Options in one cell: a JSON or Python literal, or one to a line, or between bars."""
    if text.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(text)
    return text.split("\n" if "\n" in text else "|") if text else []


def _unlabelled(letter: str, text: str) -> str:
    """What follows a label such as "B)" or "(b)"; empty if the text has none."""
    label = re.match(rf"\(?{letter}(?:\s?\)|[.:]\s)", text, re.IGNORECASE)
    return text[label.end() :].strip() if label else ""
