"""Builds an evaluation's report: each method's figures, and its comparison with the first."""

import importlib.util
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gov.errors import how_to_install
from gov.evaluation import statistics
from gov.evaluation.results import Result, check_folder
from gov.evaluation.statistics import Curve, Estimate, Ratio
from gov.util.files import write_whole

FORMAT = 1
PEERS = ("sc", "asc", "deepconf")
_FEWEST_FOR_NOTE = 10  # problems needed to report a gate that always or never fired


def build_report(
    results: Iterable[Result], labels: Sequence[str], problems: Sequence[str], at: str | None
) -> dict[str, Any]:
    found = {(result.method, result.problem): result for result in results}
    rows = {label: [found[label, problem] for problem in problems] for label in labels}
    correct = {label: np.array([row.correct for row in own]) for label, own in rows.items()}
    methods = {label: _summary(own) for label, own in rows.items()}
    first, *others = labels
    for label in others:
        difference = statistics.paired_difference(correct[first], correct[label])
        methods[label]["first_minus_this"] = _fields(difference)

    families = defaultdict(list)
    for label in labels:
        if methods[label]["tokens_per_problem"] is not None:
            families[label.partition(":")[0]].append(label)
    curves = {name: curve([rows[label] for label in own]) for name, own in families.items()}
    comparisons = {}
    if ours := curves.pop(first.partition(":")[0], None):
        rivals = {name: [own] for name, own in curves.items()}
        if len(peers := [curves[name] for name in PEERS if name in curves]) > 1:
            rivals["best baseline"] = peers
        point, target = curve([rows[first]]), correct[at or first]
        for name, theirs in rivals.items():
            comparisons[name] = {
                "token_ratio": _fields(statistics.token_ratio(ours, theirs, target)),
                "token_ratio_to_first": _fields(statistics.token_ratio(point, theirs, target)),
                "gain": _fields(statistics.gain_at_equal_tokens(point, theirs)),
            }
    return {
        "format": FORMAT,
        "methods": methods,
        "first": first,
        "at": at or first,
        "comparisons": comparisons,
        "notes": [note for label, own in rows.items() for note in _notes(label, own)],
    }


def save_report(report: dict[str, Any], folder: Path) -> None:
    check_folder(folder)  # again, because a run can take hours
    if importlib.util.find_spec("matplotlib"):
        from gov.evaluation.plot import plot

        write_whole(folder / "report.png", plot(report))
    else:
        report["notes"].append(f"No plot without matplotlib; {how_to_install('eval')}")
    write_whole(folder / "report.json", json.dumps(report, indent=1).encode())


def _summary(rows: Sequence[Result]) -> dict[str, Any]:
    accuracy = statistics.accuracy(np.array([row.correct for row in rows]))
    seconds, drafts = _total(row.seconds for row in rows), sum(row.drafts for row in rows)
    generated = _total(row.generated_tokens for row in rows)
    prompts = _total(row.prompt_tokens for row in rows)
    actions = sum((Counter(row.actions) for row in rows), Counter[str]())
    summary = {
        "problems": len(rows),
        "accuracy": accuracy.value,
        "accuracy_interval": [accuracy.low, accuracy.high],
        "tokens_per_problem": None if generated is None else generated / len(rows),
        "prompt_tokens_per_problem": None if prompts is None else prompts / len(rows),
        "seconds": seconds,
        "computed_tokens": sum(row.computed_tokens for row in rows),
        "truncated_share": sum(row.truncated for row in rows) / drafts if drafts else None,
        "answerless_share": sum(row.answerless for row in rows) / drafts if drafts else None,
        "failures": sum(row.error is not None for row in rows),
        "actions": dict(sorted(actions.items())),
    }
    if governed := [row for row in rows if row.depth is not None]:
        confident = [row.correct for row in governed if row.confident]
        summary |= {
            "gate_fired_share": np.mean([bool(row.gate_fired) for row in governed]),
            "confident_share": len(confident) / len(governed),
            "confident_accuracy": np.mean(confident) if confident else None,
            "depths": dict(sorted(Counter(str(row.depth) for row in governed).items())),
            "governor_share": seconds and sum(row.governor_seconds for row in rows) / seconds,
        }
    return summary


def _notes(label: str, rows: Sequence[Result]) -> Iterable[str]:
    if failed := [row for row in rows if row.error]:
        example = f"problem {failed[0].problem}: {failed[0].error}"
        yield f"{label}: {len(failed)} failed and count as wrong; {example}"
    fired = [row.gate_fired for row in rows if row.gate_fired is not None]
    if (
        len(fired) >= _FEWEST_FOR_NOTE
        and len(set(fired)) == 1
        and not label.startswith("breadth-only")
    ):
        how = "always" if fired[0] else "never"
        yield f"{label}: the depth gate {how} fired at the root. Fit it with gov calibrate."


def curve(points: Sequence[Sequence[Result]]) -> Curve:
    correct = np.array([[row.correct for row in rows] for rows in points])
    return Curve(correct, np.array([[row.generated_tokens for row in rows] for rows in points]))


def _total(values: Iterable[float | None]) -> float | None:
    """Return the sum, or None if any value is unknown."""
    total = np.array(list(values), float).sum()
    return None if np.isnan(total) else float(total)


def _fields(estimate: Estimate | Ratio | None) -> dict[str, float] | None:
    return estimate._asdict() if estimate else None
