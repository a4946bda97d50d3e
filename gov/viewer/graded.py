"""Loads one problem from an evaluation's folder: one method's trace, and every method's grade."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import ConfigDict, ValidationError

from gov.errors import InputError
from gov.evaluation.results import Result
from gov.search.trace import Trace, Usage
from gov.viewer.reading import LARGEST, load_trace


class Row(Result):
    """A line of results.jsonl, including the reply's text, which the report does not read."""

    model_config = ConfigDict(allow_inf_nan=False)

    text: str = ""

    @property
    def grade(self) -> str:
        if self.error:
            return "failed"
        # A baseline whose samples were shuffled has a mean.
        return {0.0: "wrong", 1.0: "right"}.get(self.correct, f"right in {self.correct:.0%}")


class Graded(NamedTuple):
    shown: Row
    rows: list[Row]  # every method on this problem


def load_problem(folder: Path, problem: str | None, method: str | None) -> tuple[Trace, Graded]:
    """Return a method's trace and all grades. The default is `gov`, or else the first method."""
    ids: dict[str, None] = {}
    rows: dict[str, Row] = {}
    for row in _rows(folder / "results.jsonl"):
        ids[row.problem] = None
        if row.problem == problem:
            rows[row.method] = row
    if not ids:
        raise InputError(f"{folder} has no finished problem yet")
    if not rows:
        lead = "choose a problem with --problem" if problem is None else f"no problem {problem!r}"
        raise InputError(f"{lead}: {folder} has {_some(sorted(ids, key=lambda i: (len(i), i)), 5)}")
    method = method.strip().lower() if method else "gov" if "gov" in rows else next(iter(rows))
    if method not in rows:
        raise InputError(f"problem {problem} has no method {method!r}; it has {_some(rows, 60)}")
    graded = Graded(rows[method], list(rows.values()))
    if (own := graded.shown.trace_path(folder)).is_file():
        return load_trace(own), graded
    # Only traces hold the question, so a baseline takes it from a governed method's.
    other = next((path for row in graded.rows if (path := row.trace_path(folder)).is_file()), None)
    question = load_trace(other).question if other else f"Problem {problem}"
    return _without_tree(graded.shown, question), graded


def _rows(path: Path) -> Iterator[Row]:
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(LARGEST), b""), 1):
                try:
                    yield Row.model_validate_json(line)
                except ValidationError:
                    # Half a last line is an evaluation that is still running, or was killed.
                    if line.endswith(b"\n") or len(line) == LARGEST:
                        raise InputError(f"{path}, line {number}: not a result") from None
    except OSError as error:
        raise InputError(
            f"{path.parent} is not an evaluation's folder: {path.name}: {error.strerror}"
        ) from error


def _without_tree(row: Row, question: str) -> Trace:
    usage = Usage(
        prompt_tokens=round(row.prompt_tokens or 0),
        generated_tokens=round(row.generated_tokens or 0),
        seconds=row.seconds or 0,
        governor_seconds=row.governor_seconds,
    )
    return Trace(
        question=question,
        answer=row.answer,
        text=row.text,
        status="failed" if row.error else "unresolved",
        stop=row.error or "",  # a baseline has no status, and an empty stop hides it
        config={},
        backend={},
        usage=usage,
    )


def _some(names: Iterable[str], most: int) -> str:
    listed = list(names)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more
