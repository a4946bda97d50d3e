"""Shows an evaluation or a calibration in the terminal: its first prompt, progress and result."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich import progress
from rich.table import Column, Table

from gov.cli.terminal import err, one_line, out, printable
from gov.data import Dataset
from gov.evaluation.resuming import Progress

_MOST_CHARS = 1200


def show_first_problem(dataset: Dataset) -> None:
    """Print the first prompt and its reference to stderr, so that a misread file is noticed."""
    first = dataset.problems[0]
    prompt, half = first.question, _MOST_CHARS // 2
    if (cut := len(prompt) - _MOST_CHARS) > 0:  # a passage's question and options come last
        prompt = f"{prompt[:half]}\n[... {cut:,} more characters ...]\n{prompt[-half:]}"
    lines = [f"First prompt of {len(dataset.problems):,}:"]
    lines += [f"  | {line}" for line in printable(prompt).splitlines()]
    lines.append("Reference: " + one_line(" or ".join([first.answer or "none", *first.aliases])))
    if first.labels:
        lines.append("Labels: " + one_line(", ".join(first.labels), 400))
    if dataset.left_out:
        lines.append("Columns left out: " + one_line(", ".join(dataset.left_out), 4000))
    err.print("\n".join(lines), soft_wrap=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """Yield a function that updates a progress bar. It appears late, after any download bars."""
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[accuracy]:.1%} right"),
        progress.TimeRemainingColumn(),
        console=err,
        speed_estimate_period=600,
    )
    tasks: dict[str, progress.TaskID] = {}

    def advance(now: Progress) -> None:
        if now.method not in tasks:
            bar.start()
            tasks[now.method] = bar.add_task(
                now.method, total=now.total, completed=now.done, accuracy=0
            )
        bar.update(tasks[now.method], completed=now.done, accuracy=now.accuracy)

    try:
        yield advance
    finally:
        if tasks:
            bar.stop()


def show_report(report: Mapping[str, Any]) -> None:
    first, methods = report["first"], report["methods"]
    table = _table("method", "accuracy", "generated", "prompt", "seconds", "cut off", "no answer")
    paired = _table("paired", f"{first} minus it")
    for label, method in methods.items():
        table.add_row(
            label,
            "{:.1%} ({:.1%} to {:.1%})".format(method["accuracy"], *method["accuracy_interval"]),
            _figure(method["tokens_per_problem"], ".0f"),
            _figure(method["prompt_tokens_per_problem"], ".0f"),
            _figure(method["seconds"], ".0f"),
            _figure(method["truncated_share"], ".1%"),
            _figure(method["answerless_share"], ".1%"),
        )
        if label != first:
            paired.add_row(label, _estimate(method["first_minus_this"], "+.1%"))
    _print_whole(table)
    out.print(f"Problems: {methods[first]['problems']}. Intervals: 95%. Replays have no seconds.")
    if paired.rows:
        out.print()
        _print_whole(paired)
    if any(any(found.values()) for found in report["comparisons"].values()):
        heads = "tokens over our curve's", f"tokens over {first}'s", "our gain at equal tokens"
        table = _table("against", *heads)
        for name, found in report["comparisons"].items():
            ratios = (_ratio(found[key]) for key in ("token_ratio", "token_ratio_to_first"))
            table.add_row(name, *ratios, _estimate(found["gain"], "+.1%"))
        out.print()
        _print_whole(table)
    elif report["comparisons"]:
        out.print("Add --sweep to compare tokens at equal accuracy.")
    for label, method in methods.items():
        if "gate_fired_share" in method and (label == first or ":" not in label):
            acted = ", ".join(f"{action} {count}" for action, count in method["actions"].items())
            out.print(
                f"\n{label}: the gate fired on {method['gate_fired_share']:.0%} of roots; {acted}"
            )
    for note in report["notes"]:
        out.print(one_line(note, 300), style="yellow")
    out.print(f"\nSaved in {printable(report['folder'])}", soft_wrap=True)


def show_profile(profile: Mapping[str, Any], path: Path) -> None:
    measured, estimator = profile["measured"], profile["calibration"]["estimator"]
    out.print(
        f"{measured['problems']} problems, judged by {measured['labels']}: "
        f"{measured['greedy_right']:.0%} of greedy drafts are right. Cross-validated:\n"
        f"  entropy ({estimator}) tells right from wrong at AUROC "
        f"{_figure(measured.get('entropy_auroc'), '.2f')}; 0.5 is chance\n"
        f"  the gate executes {measured['executed']} drafts, "
        f"and {measured['executed_wrong']} of them are wrong\n"
        f"  values tell right from wrong at AUROC {_figure(measured.get('value_auroc'), '.2f')}"
    )
    if not measured["entropy_is_useful"]:
        out.print("Entropy is useless here: it does no better than chance.", style="yellow")
    if "value_auroc" not in measured:
        out.print("No signal helps here, so all drafts weigh the same.", style="yellow")
    out.print(f"Use it with --profile {printable(str(path))}", soft_wrap=True)


def _table(first: str, *others: str) -> Table:
    columns = (Column(head, justify="right", overflow="fold") for head in others)
    return Table(Column(first, overflow="fold"), *columns, box=None, pad_edge=False)


def _print_whole(table: Table) -> None:
    """Print a table. Its cells are folded in a terminal, but never in a pipe or a file."""
    if not out.is_terminal:
        table.width = out.measure(table, options=out.options.update_width(1000)).maximum
    out.print(table, crop=False)


def _figure(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _ratio(found: Mapping[str, float] | None) -> str:
    return f"{_estimate(found, '.2f')} at {found['accuracy']:.1%}" if found else "-"


def _estimate(found: Mapping[str, float] | None, form: str) -> str:
    if not found:
        return "-"
    return f"{found['value']:{form}} ({found['low']:{form}} to {found['high']:{form}})"
