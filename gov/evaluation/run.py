"""`evaluate`: methods side by side on one set of problems, resumably."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gov.answers import answer_of
from gov.data import Columns, Dataset, Output, Problem, load_dataset, load_outputs
from gov.errors import InputError
from gov.evaluation.attempts import RunOptions, is_right
from gov.evaluation.engines import Recipe, open_engines
from gov.evaluation.methods import METHODS, parse_labels
from gov.evaluation.report import build_report, save_report
from gov.evaluation.results import Result, check_folder, fingerprint, open_results
from gov.evaluation.resuming import Progress, Resumer
from gov.reasoner import Reasoner
from gov.settings import load_settings


def evaluate(
    data: str | Path | Sequence[Problem] | None = None,
    methods: str | Iterable[str] = "gov,cot",
    *,
    out: str | Path | None = None,
    limit: int | None = None,
    skip: int = 0,
    question_column: str | None = None,
    answer_column: str | None = None,
    template: str | None = None,
    sweep: bool = False,
    shuffles: int = 1,
    pool: int = 16,
    at: str | None = None,
    replay: bool = True,
    imports: Mapping[str, str | Path] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    reasoner: Reasoner | Recipe | None = None,
    on_start: Callable[[Dataset], None] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Return the report, which is also saved in `out`. `settings` go to `Reasoner`.

    `template` writes each question from a file's columns, as in "{passage} {question}".
    `on_start` receives the problems before the model loads.

    `workers` engines run on Ray: a private one, or the cluster at the address `ray`. There,
    `reasoner` is a function that makes one, which each worker calls.
    """
    if reasoner and settings:
        raise InputError(f"give {min(settings)} to the Reasoner, or give no reasoner")
    if not (1 <= shuffles <= 1024 and 1 <= pool <= 1024):
        raise InputError("shuffles and pool must be from 1 to 1024")
    dataset = read_problems(data, limit, skip, Columns(question_column, answer_column, template))
    problems = dataset.problems
    base = reasoner.settings if isinstance(reasoner, Reasoner) else load_settings()
    chosen = parse_labels(methods, sweep, base)
    outputs = {name: load_outputs(path, problems) for name, path in (imports or {}).items()}
    labels = _labels(chosen, outputs, at)
    if out:
        check_folder(Path(out))  # before the model loads
    if on_start:
        on_start(dataset)

    with ExitStack() as stack:
        engines = stack.enter_context(open_engines(reasoner, settings, replay, workers, ray))
        source = data_name(data)
        run = engines.describe() | {"data": source, "shuffles": shuffles, "pool": pool}
        digest = hashlib.sha256(json.dumps([run, fingerprint(problems[0])]).encode()).hexdigest()
        folder = Path(out or Path("runs", f"{Path(source).stem}-{digest[:8]}"))
        results = stack.enter_context(open_results(folder, run))
        runner = Resumer(engines, results, problems, RunOptions(shuffles, pool))
        for method in chosen:
            for progress in runner.run(method):
                if on_progress:
                    on_progress(progress)
        rows = [row for row in results.read() if row.method in labels and row.method not in outputs]
        rows += [
            _imported(name, p, found[p.id]) for name, found in outputs.items() for p in problems
        ]
        report = build_report(rows, labels, [problem.id for problem in problems], at)
        report |= {"folder": str(folder), "run": run}
        save_report(report, folder)
    return report


def read_problems(
    data: str | Path | Sequence[Problem] | None,
    limit: int | None,
    skip: int,
    columns: Columns,
    need_answers: bool = True,
) -> Dataset:
    """Return the chosen problems of a file or benchmark, or of the caller's own list."""
    if isinstance(data, str | Path | None):
        return load_dataset(data, limit, skip, columns, need_answers)
    if columns.template is not None:
        raise InputError("a template needs a file's columns; a Problem already has its question")
    problems = data[skip:][:limit]
    ids = {problem.id for problem in problems if re.fullmatch(r"[\w-]{1,64}", problem.id)}
    if not problems or len(ids) < len(problems):
        raise InputError("give at least one problem, each with its own id of letters and digits")
    return Dataset(problems)


def data_name(data: object) -> str:
    if isinstance(data, str | Path):
        return Path(data).name
    return "embedded" if data is None else "own"


def _labels(methods: Sequence[str], imported: Iterable[str], at: str | None) -> list[str]:
    for name in imported:
        if not re.fullmatch(r"[\w.-]+", name) or name in METHODS:
            raise InputError(f"an import needs a plain name that no method has, not {name!r}")
    labels = [*methods, *imported]
    if not labels:
        raise InputError("name at least one method")
    if at is not None and at not in labels:
        raise InputError(f"at must name one of {', '.join(labels)}; not {at!r}")
    return labels


def _imported(name: str, problem: Problem, output: Output) -> Result:
    figures = {
        "answer": answer_of(output.text, problem.question, problem.labels),
        "correct": is_right(problem, output.text, output.text),
        "generated_tokens": output.generated_tokens,
        "prompt_tokens": output.prompt_tokens,
        "seconds": output.seconds,
    }
    return Result.of(name, problem, figures)
