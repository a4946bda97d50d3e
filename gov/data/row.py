"""One record from any source, whose cells are found by column name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from gov.errors import InputError

# The names that one column may go by, in tiers: an earlier tier wins, a tie is ambiguous.
Names = tuple[tuple[str, ...], ...]


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """Return a column's name without case, padding or separators."""
    return re.sub(r"[\s_\-:]+", "", name).casefold()


@lru_cache(maxsize=16384)
def is_named(column: str, *wanted: Names) -> bool:
    """Return whether a column goes by any of these names."""
    return any(fold(column) == fold(name) for names in wanted for tier in names for name in tier)


def quote(text: str) -> str:
    """Return a value in quotes, cut to fit in a one-line message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


@dataclass(frozen=True)
class Row:
    """A record's cells, and the file and line to name in an error."""

    where: str
    columns: Sequence[str]
    values: Sequence[object]
    # A table's delimiter hints at its decimal mark.
    delimiter: str | None = None

    @classmethod
    def of(cls, where: str, cells: Mapping[str, object]) -> "Row":
        return cls(where, tuple(cells), tuple(cells.values()))

    def items(self) -> Iterator[tuple[str, object]]:
        return zip(self.columns, self.values, strict=True)

    def error(self, message: str) -> InputError:
        return InputError(f"{self.where}: {message}")

    def missing(self, what: str, fix: str) -> InputError:
        found = ", ".join(quote(column) for column in self.columns[:20] if column)
        return self.error(f"no {what} among {found or 'no columns'}; {fix}")

    def find(self, names: Names, fix: str = "keep only one") -> str | None:
        """Return the column that goes by these names, or None. A tie raises InputError."""
        for tier in names:
            known = set(map(fold, tier))
            found = [column for column in self.columns if fold(column) in known]
            if len(tier) == 1 and tier[0] in found:  # spelling tells 'Answer' from 'answer'
                found = [column for column in found if column == tier[0]]
            if len(found) > 1:
                raise self.error(f"cannot choose between {' and '.join(map(quote, found))}; {fix}")
            if found:
                return found[0]
        return None

    def get(self, column: str | None) -> object:
        return None if column is None else self.values[self.columns.index(column)]

    def text(self, column: str | None) -> str:
        """Return a cell as text, which is empty if the cell is blank or absent."""
        return self.as_text(self.get(column), column)

    def as_text(self, value: object, column: str | None) -> str:
        if isinstance(value, list) and len(value) <= 1:
            value = value[0] if value else None
        if isinstance(value, list | dict | bytes):
            raise self.error(f"{column!r} must hold one text or number, not {quote(str(value))}")
        if isinstance(value, float | Decimal):
            return _number(Decimal(str(value)))
        # Pasted text brings no-break spaces, which would change the model's tokens.
        return "" if value is None else re.sub("[\u00a0\u202f]", " ", str(value)).strip()


def _number(value: Decimal) -> str:
    if value.is_nan():  # how data frames export a missing value
        return ""
    if abs(value.adjusted()) > 100:
        return str(value)
    text = f"{value:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
