"""What a run will ask, shown before the model loads so that a misread file is noticed."""

from gov.cli.terminal import err, one_line, printable
from gov.data import Dataset

_MOST_CHARS = 1200


def show_first_problem(dataset: Dataset) -> None:
    """Print the first prompt, its reference and the columns left out, to stderr."""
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
