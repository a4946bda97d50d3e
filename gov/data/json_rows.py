"""Reads rows from JSON Lines and JSON documents, however deeply the questions are grouped."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from gov.data.names import WRAPPER, is_passage
from gov.data.row import Names, Row, is_named, quote
from gov.errors import InputError

# Decimal keeps every digit that was written; strict=False admits a raw tab inside a string.
_DECODER = json.JSONDecoder(parse_float=Decimal, strict=False)
_VISIBLE = re.compile(r"\S")


def line_rows(path: Path, lines: Iterable[str], wanted: Sequence[Names]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if line.strip() in ("[", "{"):
            raise InputError(
                f"{path}, line {number}: JSON Lines has one object a line; "
                "if this is a JSON document, name it .json"
            )
        yield from json_rows(path, line.rstrip(), wanted, number)


def json_rows(path: Path, text: str, wanted: Sequence[Names], line: int = 0) -> Iterator[Row]:
    """Yield the rows of each JSON value in `text`, which is one `line` or else the whole file."""
    start = end = newlines = 0
    while visible := _VISIBLE.search(text, end):
        newlines += text.count("\n", start, visible.start())
        start, where = visible.start(), f"{path}, line {line or newlines + 1}"
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            why = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise InputError(f"{path}, line {line or error.lineno}: broken JSON ({why})") from None
        except (ValueError, ArithmeticError):
            raise InputError(f"{where}: broken JSON (a number is too long)") from None
        whole = not line and not _VISIBLE.search(text, end) and not text[:start].strip()
        for number, record in enumerate(_records(value, wanted, where, whole), 1):
            place = f"{path}, row {number}" if whole and record is not value else where
            if not isinstance(record, dict):
                raise InputError(f"{place}: a row must be a JSON object, not {quote(str(record))}")
            yield Row.of(place, record)


def _records(value: Any, wanted: Sequence[Names], where: str, whole: bool = False) -> Iterator[Any]:
    """Yield the rows in a value. Rows in a group inherit its fields, such as their passage."""
    if isinstance(value, list):
        for item in value:
            yield from _records(item, wanted, where)
        return
    if not isinstance(value, dict) or _is_row(value, wanted):
        yield value
        return
    groups = [key for key, cell in value.items() if _holds_rows(cell, wanted)]
    if whole and not groups:
        groups = [key for key, cell in value.items() if _is_table(cell)]
    if len(lists := [key for key in groups if isinstance(value[key], list)]) > 1:
        names = " and ".join(map(quote, lists[:5]))
        raise InputError(f"{where}: cannot choose between the lists {names}; keep only one")
    inner = dict.fromkeys(lists or groups)
    shared = {
        WRAPPER + key if whole and not is_passage(key) else key: cell
        for key, cell in value.items()
        if key not in inner
    }
    if not inner:
        yield value
    for record in _records([value[key] for key in inner], wanted, where):
        if isinstance(record, dict):
            yield {f"group.{k}" if k in record else k: v for k, v in shared.items()} | record
        else:
            yield record


def _is_table(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_row(value: dict[str, Any], wanted: Sequence[Names]) -> bool:
    return any(is_named(key, *wanted) and not _is_table(cell) for key, cell in value.items())


def _holds_rows(value: Any, wanted: Sequence[Names]) -> bool:
    """Return whether a value has a question inside. `wanted[0]` holds the question's names."""
    if isinstance(value, dict):
        return _is_row(value, wanted[:1]) or any(_holds_rows(v, wanted) for v in value.values())
    return _is_table(value) and _holds_rows(value[0], wanted)
