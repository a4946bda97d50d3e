"""Loads problems from a benchmark, a user's file or the built-in set, in one pass."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from importlib.resources import as_file, files
from itertools import chain, islice
from os.path import exists, expanduser, isfile
from pathlib import Path
from sys import maxsize
from typing import NamedTuple

from gov.data import hub
from gov.data.files import file_rows
from gov.data.layout import Columns
from gov.data.options import Choice
from gov.data.reader import Reader
from gov.data.references import closed_labels
from gov.data.row import Names, Row
from gov.errors import InputError

_SAMPLE_ROWS = 1000


@dataclass(frozen=True, slots=True)
class Problem:
    id: str
    """The row's number among the data rows, from 1."""
    question: str
    """The full text for the model, options included."""
    answer: str | None
    """The bare reference: "18", "(B)", or LaTeX."""
    numbers: tuple[int, ...] | None = None
    """Set for a Game of 24 puzzle, which is graded by checking the expression."""
    labels: tuple[str, ...] = ()
    """The file's references, sorted, if they are a few recurring words such as yes and no."""
    aliases: tuple[str, ...] = ()
    """Other answers that the file accepts, besides `answer`."""


class Dataset(NamedTuple):
    problems: Sequence[Problem]
    left_out: tuple[str, ...] = ()
    """The columns that are neither in the questions nor their answers."""


def load_problems(
    data: str | Path | None,
    *,
    limit: int | None = None,
    skip: int = 0,
    question_column: str | None = None,
    answer_column: str | None = None,
    template: str | None = None,
    need_answers: bool = True,
) -> list[Problem]:
    """Return the problems of a benchmark, of a file, or with `None` of the built-in set."""
    columns = Columns(question_column, answer_column, template)
    return list(load_dataset(data, limit, skip, columns, need_answers).problems)


def load_dataset(
    data: str | Path | None, limit: int | None, skip: int, columns: Columns, need_answers: bool
) -> Dataset:
    """Return what `load_problems` does, with the names of the columns that were left out."""
    if limit is not None and limit < 1:
        raise InputError(f"limit must be 1 or more, not {limit}")
    if skip < 0:
        raise InputError(f"skip must be 0 or more, not {skip}")
    name = "the embedded set" if data is None else data
    with closing(_source(data, columns.wanted)) as source:
        try:
            sample, rows = _sampled(source)
            reader = Reader(sample, columns, need_answers)
            skipped = 0
            for row in islice(rows, min(skip, maxsize)):
                skipped += 1
                if reader.has_options:
                    reader.observe(row)
            problems = _problems(reader, rows, skip, limit)
        except RecursionError:
            raise InputError(f"{name}: a cell is nested too deeply") from None
    if not sample:
        raise InputError(f"{name}, line 1: the file is empty or has no data rows")
    if not problems:
        raise InputError(f"cannot skip {skip} rows: {name} has only {skipped}")
    later = (p.answer for p in problems[max(0, len(sample) - skip) :] if p.answer)
    if labels := closed_labels(chain(reader.sampled_answers, later)):
        problems = [replace(problem, labels=labels) for problem in problems]
    return Dataset(problems, tuple(reader.left_out))


def _problems(reader: Reader, rows: Iterator[Row], skip: int, limit: int | None) -> list[Problem]:
    problems: list[Problem] = []
    choices: dict[int, Choice] = {}
    for index, row in enumerate(islice(rows, min(limit or maxsize, maxsize))):
        id, entry = str(skip + index + 1), reader.read(row)
        answer, aliases = next(iter(entry.answers), None), tuple(entry.answers[1:])
        problems.append(Problem(id, entry.question, answer, entry.numbers, aliases=aliases))
        if entry.choice:
            choices[index] = entry.choice
    if any(len(choice.positions(reader.ways)) > 1 for choice in choices.values()):
        with suppress(InputError):  # read on, past the limit, for a row that settles the numbering
            while len(reader.ways) > 1 and (later := next(rows, None)):
                reader.observe(later)
    for index, choice in choices.items():
        question, answer = reader.with_options(problems[index].question, choice)
        problems[index] = replace(problems[index], question=question, answer=answer)
    return problems


def _sampled(source: Iterator[Row]) -> tuple[list[Row], Iterator[Row]]:
    """Return a sample of the first rows, and an iterator over all. Only the iterator raises."""
    sample: list[Row] = []
    try:
        sample.extend(islice(source, _SAMPLE_ROWS))
    except InputError as error:
        return sample, _then_raise(sample, error)
    return sample, chain(sample, source)


def _then_raise(rows: list[Row], error: InputError) -> Iterator[Row]:
    yield from rows
    raise error


def _source(data: str | Path | None, wanted: Sequence[Names]) -> Generator[Row, None, None]:
    if data is None:
        return _embedded_rows()
    # Unlike Path's methods, these do not raise on an overlong name or an unknown ~user.
    path = expanduser(data)  # noqa: PTH111
    if isinstance(data, str) and not isfile(path):  # noqa: PTH113
        if benchmark := hub.find_benchmark(data):
            return hub.hub_rows(benchmark)
        if not exists(path):  # noqa: PTH110
            raise InputError(f"{data!r} is neither a file nor a benchmark ({hub.NAMES})")
    return file_rows(Path(path), wanted)


def _embedded_rows() -> Generator[Row, None, None]:
    with as_file(files("gov.kinds.number") / "problems.jsonl") as path:
        yield from file_rows(path, Columns().wanted)
