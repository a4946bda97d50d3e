"""Rows from JSON Lines and from JSON documents, each with the line that it starts on."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path

from gov.data.row import Names, Row, count_known, quote
from gov.errors import InputError

# Decimal keeps every digit that was written; strict=False admits a raw tab inside a string.
_DECODER = json.JSONDecoder(parse_float=Decimal, strict=False)
_TOKEN = re.compile(r"[^ \t\r\n]|\Z")


def line_rows(path: Path, lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if line.strip() in ("[", "{"):
            raise InputError(
                f"{path}, line {number}: JSON Lines has one object a line; "
                "if this is a JSON document, name it .json"
            )
        yield from _Text(path, line.strip(), number).rows()


def document_rows(path: Path, text: str, wanted: Sequence[Names]) -> Iterator[Row]:
    """An array of rows, an object that wraps one, or rows one after another."""
    document = _Text(path, text)
    key = _wrapper_key(_Text(path, text), wanted)
    if key is None:
        return document.rows()
    document.enter(key)
    return document.array()


def _wrapper_key(document: "_Text", wanted: Sequence[Names]) -> str | None:
    if document.peek() != "{":
        return None
    value = document.value()
    if document.peek() or not isinstance(value, dict) or count_known(value, wanted):
        return None
    keys = [str(k) for k, v in value.items() if v and isinstance(v, list) and type(v[0]) is dict]
    if len(keys) > 1:
        lists = " and ".join(map(quote, keys[:5]))
        raise InputError(f"{document.path}: cannot choose between the lists {lists}; keep only one")
    return keys[0] if keys else None


class _Text:
    """Decodes one row at a time, so that rows know their line and reading can stop early."""

    def __init__(self, path: Path, text: str, line: int = 1) -> None:
        self.path, self.text, self.line, self.at = path, text, line, 0

    def rows(self) -> Iterator[Row]:
        while token := self.peek():
            yield from self.array() if token == "[" else [self._row()]

    def array(self) -> Iterator[Row]:
        self._take("[")
        while not self._take("]"):
            yield self._row()
            if not self._take(",") and self.peek() != "]":
                raise self._broken("expected ',' or ']'")

    def enter(self, key: str) -> None:
        """Move to this key's value, in an object that is known to be valid."""
        self._take("{")
        while self.value() != key:
            self._take(":")
            self.value()
            self._take(",")
        self._take(":")

    def peek(self) -> str:
        """Move past white space. Returns the next character, or nothing at the end."""
        token = _TOKEN.search(self.text, self.at)
        self._move(token.start() if token else len(self.text))
        return self.text[self.at : self.at + 1]

    def value(self) -> object:
        self.peek()
        try:
            value, end = _DECODER.raw_decode(self.text, self.at)
        except json.JSONDecodeError as error:
            self._move(error.pos)
            raise self._broken(f"{error.msg.removesuffix(' at')} at column {error.colno}") from None
        except (ValueError, ArithmeticError, RecursionError):
            raise self._broken("a number is too long or the nesting too deep") from None
        self._move(end)
        return value

    def _row(self) -> Row:
        self.peek()
        where = f"{self.path}, line {self.line}"
        value = self.value()
        if not isinstance(value, dict):
            raise InputError(f"{where}: a row must be a JSON object, not {quote(str(value))}")
        return Row(where, list(value), list(value.values()))

    def _take(self, token: str) -> bool:
        found = self.peek() == token
        self.at += found
        return found

    def _move(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def _broken(self, why: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: broken JSON ({why})")
