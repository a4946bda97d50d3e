"""Refuses a file if a column that the prompt leaves out could hold options, a passage or code."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from string import ascii_uppercase as LETTERS
from typing import NamedTuple

from gov.data import names
from gov.data.layout import Layout
from gov.data.options import Choice, readings, series
from gov.data.row import Row, fold, is_named, quote
from gov.errors import InputError

# An identifier, an address, or up to four words with no sign of a sentence or of code.
_TAG = re.compile(
    r"[!#-'+-:@-Z_a-z~]+|https?://\S+|(?:[-\w.,:/&'’%$€#+]{1,20}(?: \(?|\)? ?$)){1,4}"
)
_NUMBER = re.compile(r"[-+$€]?\d[\d.,:/ e+-]*%?")
_POINTING = "the|this|these|following|given"


class Entry(NamedTuple):
    """A row that has been read, except that its options are not yet in the question."""

    row: Row
    layout: Layout
    question: str
    answers: Sequence[str] = ()  # those accepted for an open question
    prompt: str = ""  # all the text that the model would see of the row
    written_answer: str = ""  # before an option's text or index becomes its letter
    choice: Choice | None = None
    numbers: tuple[int, ...] | None = None  # of a Game of 24 puzzle


class LeftOutCheck:
    """Judges each left-out column by the file's first rows, so that no one odd cell decides."""

    def __init__(self, sample: Sequence[Entry]) -> None:
        cells, safe = defaultdict(list), defaultdict(list)
        for entry in sample:
            for column, value in _unknown_cells(entry):
                cells[column].append(str(value))
                safe[column].append(_is_safe(column, value, entry.prompt))
        self._safe = {column: sum(votes) >= 0.9 * len(votes) for column, votes in safe.items()}
        # Options are short too, but unlike a category they differ from row to row.
        varied = {c: texts for c, texts in cells.items() if 2 * len(set(texts)) > len(texts)}
        if sample and not sample[0].layout.options.columns:
            self._safe |= dict.fromkeys(_possible_options(sample, varied), False)
        self._mentioned = list(_mentioned(sample)) if sample else []

    def check(self, entry: Entry) -> None:
        doubtful = [
            column
            for column, value in _unknown_cells(entry)
            if not self._safe.get(column, True)
            or (
                (column not in self._safe or len(str(value)) > 200)
                and not _is_safe(column, value, entry.prompt)
            )
        ]
        if doubtful := list(dict.fromkeys(doubtful + self._mentioned)):
            raise _refusal(entry, doubtful)


def _unknown_cells(entry: Entry) -> Iterator[tuple[str, object]]:
    for column, value in entry.row.items():
        if column in entry.layout.unknown and value not in (None, "", [], {}):
            yield column, value


def _mentioned(sample: Sequence[Entry]) -> Iterator[str]:
    """Yield the left-out columns that every question speaks of, as in "Solve this equation"."""
    for column in sample[0].layout.left_out:
        if (word := names.last_word(column)) and not names.reveals_answer(column):
            mention = re.compile(rf"\b(?:{_POINTING}) {word}\b", re.IGNORECASE)
            if all(
                column in entry.layout.left_out
                and mention.search(entry.row.text(entry.layout.question))
                and str(entry.row.get(column) or "") not in entry.prompt
                for entry in sample
            ):
                yield column


def _is_safe(column: str, value: object, prompt: str) -> bool:
    """Return whether a cell is a number, a tag, or something that the prompt already says."""
    if isinstance(value, dict):  # short texts or scores may be options, so only names clear it
        return all(names.is_harmless(key) or key == "source" for key in map(str, value))
    if isinstance(value, list):
        return all(isinstance(item, str) and item in prompt for item in value)
    if not isinstance(value, str | bytes):
        return True
    text = str(value).strip()
    if "".join(text.split()) in "".join(prompt.split()) or _NUMBER.fullmatch(text):
        return True
    if is_named(column, names.QUESTION) or re.search("image|figure|audio", fold(column)):
        return False
    return text[-1] not in ".?!:" and bool(_TAG.fullmatch(text))


def _possible_options(sample: Sequence[Entry], varied: dict[str, list[str]]) -> list[str]:
    """Return the columns that are numbered like options, or that every answer could refer to."""
    words = [column for column, texts in varied.items() if not all(map(_NUMBER.fullmatch, texts))]
    if numbered := [column for columns in series(words).values() for column in columns]:
        return numbered
    answers = [entry.written_answer for entry in sample]
    full = {c: t for c, t in varied.items() if c and len(t) == len(sample) and t != answers}
    rows = zip(answers, *full.values(), strict=True)
    pointed = len(full) > 1 and all(readings(LETTERS, texts, answer) for answer, *texts in rows)
    return list(full) if pointed else []


def _refusal(entry: Entry, columns: list[str]) -> InputError:
    layout = entry.layout
    used = [*layout.passages, layout.question or "question"]
    without, with_all = (" ".join(f"{{{c}}}" for c in cs) for cs in (used, columns[:6] + used))
    found = ", ".join(map(quote, columns[:6]))
    return entry.row.error(
        f"{found} may hold options, a passage or code, and would be left out; say what the model "
        f"sees, as in --template {with_all!r}, or --template {without!r} to leave it out"
    )
