"""Reads rows from CSV and TSV, as programs write them and as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from string import ascii_uppercase

from gov.data.row import Names, Row, is_named
from gov.errors import InputError

_HEADER_WITHIN = 50
_SNIFFED = 10_000


def table_rows(path: Path, lines: Iterator[str], wanted: Sequence[Names]) -> Iterator[Row]:
    head = list(islice(lines, _HEADER_WITHIN))
    if not head:
        return
    start, delimiter, header = _find_header(path, head, wanted)
    # Strict, or an unclosed quote would swallow the rows after it.
    reader = csv.reader(
        chain(head[start:], lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    named = len(header)
    while True:
        where = f"{path}, line {start + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            why = str(error).replace("\t", "\\t")
            raise InputError(f"{where}: broken row ({why}); check its quotes") from None
        if not any(cells) or cells == header:  # joined files repeat their header
            continue
        if not header:
            header = cells
            named = max(index for index, name in enumerate(header, 1) if name)
        elif len(cells) > len(header) and any(cells[named:]):
            raise InputError(
                f"{where}: {len(cells)} cells under a header of {len(header)}; "
                f"put quotes around text that holds {delimiter!r}"
            )
        else:
            padded = cells[: len(header)] + [""] * (len(header) - len(cells))
            yield Row(where, header, padded, delimiter)


def _find_header(
    path: Path, head: list[str], wanted: Sequence[Names]
) -> tuple[int, str, list[str]]:
    """Return the table's first line, its delimiter, and its column names if it has no header.

    `csv.Sniffer` is misled by titles and decimal commas, so the columns' names come first.
    """
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\n?', head[0], re.IGNORECASE)
    usual = ",;\t|" if path.suffix.lower() == ".csv" else "\t,;|"
    delimiters = declared[1] if declared else usual
    lines = {
        (index, delimiter): [name for cell in cells if (name := cell.strip('" '))]
        for index in range(bool(declared), len(head))
        for delimiter in delimiters
        for cells in csv.reader([head[index][:_SNIFFED]], delimiter=delimiter)
    }
    scores = {
        key: (sum(any(is_named(cell, names) for cell in cells) for names in wanted), len(cells) > 1)
        for key, cells in lines.items()
    }
    start, delimiter = max(scores, key=scores.__getitem__, default=(1, ","))
    known = bool(scores and scores[start, delimiter][0])
    # Commas come last, because they also occur inside numbers.
    for candidate in sorted(delimiters, key=",".__eq__):
        implied = _implied_header(head[bool(declared) :], candidate)
        if implied and (not known or "A" in implied):  # an option may look like a column's name
            return bool(declared), candidate, implied
    if not known:
        with suppress(csv.Error):
            delimiter = csv.Sniffer().sniff("".join(head[start:])[:_SNIFFED], delimiters).delimiter
    return start, delimiter, []


def _implied_header(head: list[str], delimiter: str) -> list[str]:
    """Return column names for a table whose first line is data, or else an empty list."""
    try:
        rows = list(filter(any, csv.reader(head, delimiter=delimiter)))
    except csv.Error:
        return []
    width = max((n for n, cell in enumerate(rows[0], 1) if cell), default=0) if rows else 0
    last = [row[width - 1].strip() for row in rows if len(row) == len(rows[0])]
    if 4 <= width <= 28 and all(re.fullmatch("[A-Z]", cell) for cell in last):
        return ["question", *ascii_uppercase[: width - 2], "label"]
    if width < 2 or 2 * len(last) <= len(rows):
        return []
    recurs = last[0] in last[1:] and rows[0] not in rows[1:]  # a label, not a repeated header
    if not (recurs or re.fullmatch(r"[-+]?\d[-+\d.,eE]*", last[0])):
        return []
    return ["question", "label"] if width == 2 else [f"column{n + 1}" for n in range(width)]
