"""`evaluate`: methods side by side on one set of problems, resumably."""

import hashlib
import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from gov.answers import conclusion
from gov.backends.replay import Replay
from gov.data import Output, Problem, load_outputs, load_problems
from gov.errors import InputError
from gov.evaluation import ablations
from gov.evaluation.attempts import Attempt, Attempts, Shuffling, is_right
from gov.evaluation.methods import BASELINES, GOVERNED, Method, parse_methods
from gov.evaluation.report import build_report, save_report
from gov.evaluation.results import Result, Results, fingerprint, open_results
from gov.files import cache_folder
from gov.reasoner import Reasoner
from gov.search.driver import Driver, Job
from gov.settings import load_settings


class Progress(NamedTuple):
    method: str
    done: int
    total: int
    accuracy: float


def evaluate(
    data: str | Path | Sequence[Problem] | None = None,
    methods: str | Iterable[str] = "gov,cot",
    *,
    out: str | Path | None = None,
    limit: int | None = None,
    skip: int = 0,
    question_column: str | None = None,
    answer_column: str | None = None,
    sweep: bool = False,
    shuffles: int = 1,
    pool: int = 16,
    at: str | None = None,
    replay: bool = True,
    imports: Mapping[str, str | Path] | None = None,
    reasoner: Reasoner | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Give the report, which is also saved in `out`. `settings` go to `Reasoner`."""
    if reasoner and settings:
        raise InputError(f"give {min(settings)} to the Reasoner, or give no reasoner")
    if shuffles < 1 or not 1 <= pool <= 1024:
        raise InputError("shuffles must be at least 1, and pool from 1 to 1024")
    problems = read_problems(data, limit, skip, question_column, answer_column)
    chosen = parse_methods(methods, sweep, reasoner.settings if reasoner else load_settings())
    outputs = {name: load_outputs(path, problems) for name, path in (imports or {}).items()}
    labels = _labels(chosen, outputs, at)

    reasoner = reasoner or Reasoner(**settings)
    source = data_name(data)
    run = _describe(reasoner) | {"data": source, "shuffles": shuffles, "pool": pool}
    digest = hashlib.sha256(json.dumps([run, fingerprint(problems[0])]).encode()).hexdigest()[:8]
    folder = Path(out or Path("runs", f"{Path(source).stem}-{digest}"))
    with open_results(folder, run) as results, closing(replaying(reasoner, replay)) as backend:
        runner = _Runner(reasoner, backend, results, problems, Shuffling(shuffles, pool))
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
    question_column: str | None,
    answer_column: str | None,
    need_answers: bool = True,
) -> Sequence[Problem]:
    if isinstance(data, str | Path | None):
        columns = {"question_column": question_column, "answer_column": answer_column}
        return load_problems(data, limit=limit, skip=skip, need_answers=need_answers, **columns)
    problems = data[skip:][:limit]
    ids = {problem.id for problem in problems if re.fullmatch(r"[\w-]{1,64}", problem.id)}
    if not problems or len(ids) < len(problems):
        raise InputError("give at least one problem, each with its own id of letters and digits")
    return problems


def data_name(data: object) -> str:
    if isinstance(data, str | Path):
        return Path(data).name
    return "embedded" if data is None else "own"


def replaying(reasoner: Reasoner, read: bool = True) -> Replay:
    return Replay(reasoner.backend, cache_folder() / "generations.sqlite", read=read)


class _Runner(NamedTuple):
    reasoner: Reasoner
    backend: Replay
    results: Results
    problems: Sequence[Problem]
    shuffling: Shuffling

    def run(self, method: Method) -> Iterator[Progress]:
        scores = {row.problem: row.correct for row in self._earlier(method)}
        attempts = Attempts(method, self.reasoner.solver, self.shuffling)
        if method.name == "random-gate":
            attempts.gate_rates = _gate_rates(self._earlier(method.governed_twin))
        live: dict[Job[Attempt], Problem] = {}

        def jobs() -> Iterator[Job[Attempt]]:
            for problem in [problem for problem in self.problems if problem.id not in scores]:
                live[job := attempts.job(problem)] = problem
                yield job

        self.backend.forget()
        select = ablations.selector(method.name, attempts.solver, self.reasoner.embed)
        shuffled = self.shuffling.orders > 1 and method.name not in (*GOVERNED, "cot", "tot")
        right, before = sum(scores.values()), self._meters()
        yield Progress(method.label, len(scores), len(self.problems), right / max(len(scores), 1))
        for job in Driver(self.backend, select).run(jobs()):
            problem, now = live.pop(job), self._meters()
            seconds, computed, replayed = (a - b for a, b in zip(now, before, strict=True))
            attempt = job.result or Attempt(
                {"error": f"{type(job.error).__name__}: {job.error}"}, ""
            )
            figures = {
                "generated_tokens": job.ledger.tokens,
                "seconds": None if replayed or shuffled else seconds,
                "governor_seconds": job.ledger.governor_seconds,
                "computed_tokens": computed,
            }
            result = _result(method.label, problem, figures | attempt.figures)
            self.results.add(result, attempt.text, attempt.trace)
            scores[problem.id], right, before = result.correct, right + result.correct, now
            yield Progress(method.label, len(scores), len(self.problems), right / len(scores))

    def _meters(self) -> tuple[float, int, int]:
        return time.perf_counter(), self.backend.computed_tokens, self.backend.replayed_tokens

    def _earlier(self, method: Method) -> Iterator[Result]:
        prints = {problem.id: fingerprint(problem) for problem in self.problems}
        for row in self.results.read():
            if prints.get(row.problem, row.fingerprint) != row.fingerprint:
                folder = self.results.folder
                raise InputError(
                    f"{folder} has another problem {row.problem}: choose another folder"
                )
            if row.method == method.label and row.problem in prints:
                yield row


def _gate_rates(rows: Iterable[Result]) -> tuple[float, float]:
    """How often the entropy gate descended at the root, and below it."""
    roots, actions = Counter[bool | None](), Counter[str]()
    for row in rows:
        roots[row.gate_fired] += 1
        actions.update(row.actions)
    descended = actions["depth.uncertain"] - roots[True]
    stayed = actions["depth.confident"] + actions["depth.stalled"] - roots[False]
    return roots[True] / max(roots.total(), 1), descended / max(descended + stayed, 1)


def _labels(methods: Sequence[Method], imported: Iterable[str], at: str | None) -> list[str]:
    for name in imported:
        if not re.fullmatch(r"[\w.-]+", name) or name in (*GOVERNED, *BASELINES):
            raise InputError(f"an import needs a plain name that no method has, not {name!r}")
    labels = [*(method.label for method in methods), *imported]
    if not labels:
        raise InputError("name at least one method")
    if at is not None and at not in labels:
        raise InputError(f"at must name one of {', '.join(labels)}; not {at!r}")
    return labels


def _describe(reasoner: Reasoner) -> dict[str, Any]:
    solver = reasoner.solver
    functions = [solver.extract, solver.value, *solver.checks]
    return {
        "backend": dict(reasoner.backend.identity),
        "settings": reasoner.settings.flat(),
        "functions": [getattr(f, "__qualname__", type(f).__name__) for f in functions if f],
        "versions": {name: version(name) for name in ("gov", "torch", "transformers")},
    }


def _result(label: str, problem: Problem, figures: Mapping[str, Any]) -> Result:
    return Result(method=label, problem=problem.id, fingerprint=fingerprint(problem), **figures)


def _imported(name: str, problem: Problem, output: Output) -> Result:
    figures = {
        "answer": conclusion(output.text),
        "correct": is_right(problem, output.text, output.text),
        "generated_tokens": output.generated_tokens,
        "prompt_tokens": output.prompt_tokens,
        "seconds": output.seconds,
    }
    return _result(name, problem, figures)
