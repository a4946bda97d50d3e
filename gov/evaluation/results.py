"""An evaluation's folder: what was run, and one line for each problem as it finishes."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from pydantic import Field, ValidationError

from gov.data import Problem
from gov.errors import InputError
from gov.files import write_whole
from gov.search.trace import Record, Trace

FORMAT = 1


class Result(Record):
    """One method on one problem. Figures are means when its samples were shuffled."""

    method: str
    problem: str
    fingerprint: str  # of the question and its reference
    answer: str | None = None
    correct: float = 0.0
    prompt_tokens: float | None = 0
    generated_tokens: float | None = 0
    seconds: float | None = None  # its share of the wall time; None if anything was replayed
    governor_seconds: float = 0.0
    computed_tokens: int = 0  # that really passed through the model in those seconds
    drafts: int = 0
    truncated: int = 0
    answerless: int = 0
    confident: bool | None = None
    depth: int | None = None
    gate_fired: bool | None = None  # at the root
    actions: dict[str, int] = Field(default_factory=dict)
    error: str | None = None

    @classmethod
    def of(cls, label: str, problem: Problem, figures: Mapping[str, Any]) -> "Result":
        return cls(method=label, problem=problem.id, fingerprint=fingerprint(problem), **figures)

    def trace_path(self, folder: Path) -> Path:
        return folder / "traces" / self.method.replace(":", "_") / f"{self.problem}.json"


class Outcome(NamedTuple):
    result: Result
    text: str
    trace: Trace | None


def fingerprint(problem: Problem) -> str:
    return hashlib.sha256(json.dumps([problem.question, problem.answer]).encode()).hexdigest()[:16]


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lines = folder / "results.jsonl"

    def read(self) -> Iterator[Result]:
        with self._lines.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    yield Result.model_validate_json(line)
                except ValidationError as error:
                    raise InputError(f"{self._lines}, line {number}: not a result") from error

    def add(self, result: Result, text: str, trace: Trace | None) -> None:
        if trace:
            write_whole(result.trace_path(self.folder), trace.model_dump_json().encode())
        with self._lines.open("a", encoding="utf-8") as lines:
            lines.write(json.dumps({**result.model_dump(), "text": text}) + "\n")

    def drop_torn_line(self) -> None:
        """A kill can leave half a line. Its problem is simply run again."""
        with self._lines.open("a+b") as lines:
            lines.seek(0)
            lines.truncate(sum(len(line) for line in lines if line.endswith(b"\n")))


@contextmanager
def open_results(folder: Path, run: dict[str, Any]) -> Iterator[Results]:
    """Start or resume the run that `run` describes. One process at a time may."""
    run = json.loads(json.dumps({"format": FORMAT, **run}))
    manifest, lock = folder / "run.json", FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"another evaluation is writing to {folder}") from error
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    try:
        if manifest.exists():
            _check_same(manifest, run)
        elif any(folder.glob("results.jsonl")) or any(folder.glob("report.*")):
            raise InputError(f"{folder} holds results that are not gov's: choose another folder")
        else:
            write_whole(manifest, json.dumps(run, indent=1).encode())
        results = Results(folder)
        results.drop_torn_line()
        yield results
    finally:
        lock.release()


def _check_same(manifest: Path, run: dict[str, Any]) -> None:
    try:
        earlier = json.loads(manifest.read_bytes())
    except ValueError as error:
        raise InputError(f"{manifest} is not valid JSON: {error}") from error
    if change := next(changes(earlier, run), None):
        raise InputError(f"{manifest.parent} was run with {change}: choose another folder")


def changes(earlier: Any, now: Any, name: str = "run") -> Iterator[str]:
    if isinstance(earlier, dict) and isinstance(now, dict):
        for key in now | earlier:
            yield from changes(earlier.get(key), now.get(key), key)
    elif earlier != now:
        yield f"{name} = {earlier!r:.50}, not {now!r:.50}"
