"""Runs a method on the problems that a folder lacks, and records each as it finishes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gov.data import Problem
from gov.errors import InputError
from gov.evaluation.attempts import RunOptions
from gov.evaluation.engines import Engines
from gov.evaluation.methods import rates_from
from gov.evaluation.results import Result, Results, check_trace_path, fingerprint
from gov.evaluation.worker import Assignment


class Progress(NamedTuple):
    method: str
    done: int
    total: int
    accuracy: float


class Resumer(NamedTuple):
    engines: Engines
    results: Results
    problems: Sequence[Problem]
    options: RunOptions

    def run(self, label: str) -> Iterator[Progress]:
        """Yield the progress after each problem. One that failed earlier is attempted again."""
        scores = {row.problem: row.correct for row in self._earlier(label) if not row.error}
        options = self.options
        if source := rates_from(label):
            options = options._replace(gate_rates=_gate_rates(self._earlier(source)))
        missing = [problem for problem in self.problems if problem.id not in scores]
        for problem in missing:
            check_trace_path(Result.of(label, problem, {}).trace_path(self.results.folder))
        right, total = sum(scores.values()), len(self.problems)
        yield Progress(label, len(scores), total, right / max(len(scores), 1))
        outcomes = self.engines.attempt(Assignment(label, options), missing)
        for done, outcome in enumerate(outcomes, len(scores) + 1):
            self.results.add(*outcome)
            right += outcome.result.correct
            yield Progress(label, done, total, right / done)

    def _earlier(self, label: str) -> Iterator[Result]:
        prints = {problem.id: fingerprint(problem) for problem in self.problems}
        for row in self.results.read():
            if prints.get(row.problem, row.fingerprint) != row.fingerprint:
                folder = self.results.folder
                raise InputError(
                    f"{folder} has another problem {row.problem}: choose another folder"
                )
            if row.method == label and row.problem in prints:
                yield row


def _gate_rates(rows: Iterable[Result]) -> tuple[float, float]:
    """Return how often the entropy gate descended at the root, and below it."""
    roots, actions = Counter[bool | None](), Counter[str]()
    for row in (row for row in rows if not row.error):
        roots[row.gate_fired] += 1
        actions.update(row.actions)
    descended = actions["depth.uncertain"] - roots[True]
    stayed = actions["depth.confident"] + actions["depth.stalled"] - roots[False]
    return roots[True] / max(roots.total(), 1), descended / max(descended + stayed, 1)
