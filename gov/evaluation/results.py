"""Reads and writes an evaluation's folder: what was run, and a line for each finished problem."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from pydantic import Field, ValidationError
from pydantic_core import from_json

from gov.data import Problem
from gov.errors import InputError
from gov.search.trace import Record, Trace
from gov.util.files import check_replaceable, head, write_whole, writing

FORMAT = 1
NONCE = "nonce"  # the key in run.json that is random for a run that cannot be resumed
PLOT_MARK = "gov eval"  # as a PNG's Software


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
            check_trace_path(path := result.trace_path(self.folder))
            write_whole(path, trace.model_dump_json().encode())
        with writing(self._lines), self._lines.open("a", encoding="utf-8") as lines:
            lines.write(json.dumps({**result.model_dump(), "text": text}) + "\n")

    def drop_torn_line(self) -> None:
        """Remove the half line that a kill or a full disk left. Its problem is run again."""
        with writing(self._lines), self._lines.open("a+b") as lines:
            lines.seek(0)
            lines.truncate(sum(len(line) for line in lines if line.endswith(b"\n")))


@contextmanager
def open_results(folder: Path, run: dict[str, Any]) -> Iterator[Results]:
    """Start or resume the run that `run` describes, and lock its folder meanwhile."""
    run = json.loads(json.dumps({"format": FORMAT, **run}))
    manifest = folder / "run.json"
    check_folder(folder)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise InputError(f"another evaluation is writing to {folder}") from error
    with lock:
        if manifest.exists() and head(manifest):
            _check_same(manifest, run)
        elif any(map(head, folder.glob("results.jsonl"))):
            raise InputError(f"{folder} holds results but no run.json: choose another folder")
        else:
            write_whole(manifest, json.dumps(run, indent=1).encode())
        results = Results(folder)
        results.drop_torn_line()
        yield results


def check_folder(folder: Path) -> None:
    """Raise InputError if another version wrote `folder`, or gov would replace a foreign file."""
    manifest = folder / "run.json"
    check_replaceable(manifest, "file", _json_with("format", "backend", "settings", "versions"))
    if manifest.exists() and head(manifest):
        earlier = json.loads(manifest.read_bytes())
        if "digests" not in earlier or earlier["versions"].get("gov") != version("gov"):
            raise InputError(
                f"{folder} was written by another version of gov, whose results cannot be mixed "
                "with this one's: choose another folder (gov view still opens this one)"
            )
    recognisers: dict[str, Callable[[Path], bool]] = {
        "report.json": _json_with("format", "methods", "first", "run"),
        "results.jsonl": _holds_results,
        "report.png": lambda file: f"Software\0{PLOT_MARK}".encode() in head(file),
        ".lock": lambda _: False,  # locking empties the file
    }
    for name, is_ours in recognisers.items():
        check_replaceable(folder / name, "file", is_ours)


def check_trace_path(path: Path) -> None:
    check_replaceable(path, "trace", _json_with("format", "question", "nodes"))


def _json_with(*keys: str) -> Callable[[Path], bool]:
    def recognise(file: Path) -> bool:
        # The start is looked at first, so that someone's large data file is never parsed.
        ours = re.match(rb'{\s*"format": ?\d', head(file))
        return bool(ours) and from_json(file.read_bytes()).keys() >= set(keys)

    return recognise


def _holds_results(file: Path) -> bool:
    """Return whether the first line is a result, or the start of one that was cut off."""
    start = b'{"method": "'
    with file.open("rb") as lines:
        first = lines.readline(2**26)
    if first.endswith((b"\n", b"}")):
        return bool(Result.model_validate_json(first))
    return start.startswith(first[: len(start)])


def _check_same(manifest: Path, run: dict[str, Any]) -> None:
    earlier, folder = json.loads(manifest.read_bytes()), manifest.parent
    if unknown := [name for name, digest in run["digests"].items() if digest is None]:
        raise InputError(
            f"gov cannot tell whether {folder} was run with the same {unknown[0]}: "
            "choose another folder"
        )
    if change := next(changes(earlier, run), None):
        raise InputError(f"{folder} was run with {change}: choose another folder")


def changes(earlier: Any, now: Any, name: str = "run") -> Iterator[str]:
    """Yield a phrase for each value that differs between two descriptions of a run."""
    if isinstance(earlier, dict) and isinstance(now, dict):
        for key in now | earlier:
            yield from changes(earlier.get(key), now.get(key), key)
    elif earlier != now and name != NONCE:
        yield f"{name} = {earlier!r:.50}, not {now!r:.50}"
