"""Reads the reference answers in a cell, and finds a file's closed set of labels."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from gov.data.row import Row, fold, quote
from gov.text.braces import braced

_LAST_LINE = re.compile(r"(?:####|\n(?:A|Answer):)[ \t]*(.*)\Z")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL)!)")
# One number, with any sign, currency or unit around it.
_QUANTITY = re.compile(r"([-+−$€£ ]*)(\d[\d.,\s]*\d)([^\d,()\[\]{}]*)")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_COMMA = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:[.\s]\d{3})+)(?:,\d+)?")
_LABEL = re.compile(r"[^\W\d_][\w /&'-]{1,39}")
_MOST_LABELS = 30


def closed_labels(answers: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct answers, sorted, if they are a few short texts that recur."""
    written = list(answers)
    if not all(map(_LABEL.fullmatch, written)):
        return ()
    counts = Counter(map(str.casefold, written))
    # The share of answers seen only once estimates the chance that the next one is new.
    if not 2 <= len(counts) <= _MOST_LABELS or 3 * list(counts.values()).count(1) > len(written):
        return ()
    return tuple(sorted({answer.casefold(): answer for answer in reversed(written)}.values()))


def accepted_answers(row: Row, column: str | None) -> list[str]:
    """Return the answers that a cell accepts, without repeats, and the main one first."""
    texts = (
        _final_answer(row, row.as_text(value, column)) for value in _alternatives(row.get(column))
    )
    return list(dict.fromkeys(filter(None, texts)))


def _alternatives(value: Any) -> list[Any]:
    if isinstance(value, bool):
        return [value, "yes" if value else "no"]
    # A list of numbers is more likely one answer in several parts, which `as_text` refuses.
    if isinstance(value, list) and all(isinstance(item, str | dict) for item in value):
        return [answer for item in value for answer in _alternatives(item)]
    if not isinstance(value, dict):
        return [value]
    fields = {fold(key): item for key, item in value.items()}
    if isinstance(date := fields.get("date"), dict) and isinstance(fields.get("spans"), list):
        # DROP fills one of three fields, and all of its spans together are the answer.
        day = " ".join(str(date[part]) for part in ("day", "month", "year") if date.get(part))
        return [fields.get("number") or day or ", ".join(map(str, fields["spans"]))]
    known = [fields[key] for key in ("value", "text", "aliases", "spans") if key in fields]
    return [answer for item in known for answer in _alternatives(item)] if known else [value]


def _final_answer(row: Row, text: str) -> str:
    """Return a worked solution's final answer, and any other text as it is written."""
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise row.error(f"the answer is the spreadsheet error {text}")
    if last := _LAST_LINE.search(text):
        return last[1].replace(",", "") if _GROUPED.fullmatch(last[1]) else last[1]
    if boxes := list(re.finditer(r"\\boxed\s*\{", text)):
        return (braced(text[boxes[-1].end() - 1 :]) or "").strip() or text
    # Spreadsheets write semicolons where the comma is the decimal mark, but tabs everywhere.
    if row.delimiter == ";":
        return _with_decimal_point(row, text)
    if row.delimiter == "\t" and re.fullmatch(r"-?\d+,\d+", text) and not _GROUPED.fullmatch(text):
        raise row.error(
            f"the answer {quote(text)} is a decimal or a list; "
            f"write {text.replace(',', '.')} or {text.replace(',', ', ')}"
        )
    return text


def _with_decimal_point(row: Row, text: str) -> str:
    quantity = _QUANTITY.fullmatch(text)
    if not quantity:
        return text
    before, number, after = quantity.groups()
    if _EITHER_WAY.fullmatch(number):
        whole, rest = number[:-4], number[-3:]
        raise row.error(
            f"the answer {quote(text)} is ambiguous in a file with semicolons; "
            f"write {whole}{rest} or {whole}.{rest}0"
        )
    if _DECIMAL_COMMA.fullmatch(number):
        return before + re.sub(r"[.\s]", "", number).replace(",", ".") + after
    return text
