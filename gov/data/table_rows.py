"""Rows from CSV and TSV, as programs write them and as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from gov.data.row import Names, Row, count_known
from gov.errors import InputError

_HEADER_WITHIN = 50


def table_rows(path: Path, lines: Iterator[str], wanted: Sequence[Names]) -> Iterator[Row]:
    head = list(islice(lines, _HEADER_WITHIN))
    if not head:
        return
    start, delimiter = _find_header(path, head, wanted)
    # Strict, or an unclosed quote would swallow the rows after it.
    reader = csv.reader(
        chain(head[start:], lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    header: list[str] = []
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
            padded = cells + [""] * (len(header) - len(cells))
            yield Row(where, header, padded, delimiter)


def _find_header(path: Path, head: list[str], wanted: Sequence[Names]) -> tuple[int, str]:
    """The line and delimiter that show the most wanted columns; what lies above is a title."""
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\n?', head[0], re.IGNORECASE)
    usual = ",;\t|" if path.suffix.lower() == ".csv" else "\t,;|"

    def score(choice: tuple[int, str]) -> tuple[int, bool]:
        index, delimiter = choice
        cells = [cell.strip('" \n') for cell in head[index].split(delimiter, 1000)]
        return count_known(cells, wanted), sum(map(bool, cells)) > 1

    choices = [
        (index, delimiter)
        for index in range(bool(declared), len(head))
        for delimiter in (declared[1] if declared else usual)
    ]
    return max(choices, key=score, default=(1, ","))
