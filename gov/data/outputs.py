"""Reads another tool's outputs, and pairs them with the problems that they answer."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gov.data.files import file_rows
from gov.data.names import QUESTION
from gov.data.problems import Problem
from gov.data.row import Names, Row, is_named, quote
from gov.errors import InputError

_ID: Names = (("problem_id",), ("id",))
_TEXT: Names = (
    ("output", "response", "completion", "model_output", "generation", "generated_text"),
    ("text",),
    ("prediction",),
)
# These are synonyms, so one to a tier: a row that has two of them is not ambiguous.
_GENERATED: Names = (("generated_tokens",), ("completion_tokens",), ("output_tokens",), ("tokens",))
_PROMPT: Names = (("prompt_tokens",), ("input_tokens",))
_SECONDS: Names = (("seconds",), ("elapsed_seconds",), ("latency_s",))


@dataclass(frozen=True)
class Output:
    text: str
    generated_tokens: int | None
    prompt_tokens: int | None
    seconds: float | None


def load_outputs(path: str | Path, problems: Sequence[Problem]) -> dict[str, Output]:
    """Return each problem's output by its id. Rows are matched by question, or else by `id`."""
    ids_by_text: dict[str, list[str]] = defaultdict(list)
    for problem in problems:
        ids_by_text[_no_spaces(problem.question)].append(problem.id)
    ids = {problem.id for problem in problems}
    by_question: dict[str, list[Row]] = defaultdict(list)
    by_id: dict[str, list[Row]] = defaultdict(list)
    # Ids that count from 0, or in another order, would pair outputs with the wrong problems.
    bad_ids = ""
    for row in file_rows(Path(path), [QUESTION, _ID, _TEXT]):
        if not any(is_named(column, QUESTION, _ID) for column in row.columns):
            raise row.missing("question or id", "one of them must say which problem it answers")
        id = row.text(row.find(_ID))
        matching = next((ids_by_text[text] for text in _questions(row) if text in ids_by_text), [])
        if id == "0" or (id and matching and id not in matching):
            bad_ids = f"; ids must be row numbers from 1, unlike {quote(id)} at {row.where}"
        if matching:
            # Where a data set repeats a question and no id says which is meant, order does.
            owner = id if id in matching else min(matching, key=lambda i: len(by_question[i]))
            by_question[owner].append(row)
        elif id in ids:
            by_id[id].append(row)

    outputs = {}
    for problem in problems:
        rows = by_question[problem.id] or ([] if bad_ids else by_id[problem.id])
        name = f"problem {problem.id} ({quote(problem.question)})"
        if not rows:
            raise InputError(f"{path} has no row for {name}{bad_ids}")
        if len(rows) > 1:
            raise rows[1].error(f"a second row for {name}; the first is at {rows[0].where}")
        outputs[problem.id] = _output(rows[0])
    return outputs


def _no_spaces(text: str) -> str:
    return "".join(text.split())


def _questions(row: Row) -> list[str]:
    """Return every cell that may be the question, which tools often log beside their prompt."""
    return [_no_spaces(v) for k, v in row.items() if isinstance(v, str) and is_named(k, QUESTION)]


def _output(row: Row) -> Output:
    column = row.find(_TEXT)
    if column is None:
        raise row.missing("output", "name it 'output'")
    usage = row.get(row.find((("usage",),)))
    costs = Row.of(row.where, dict(row.items()) | usage) if isinstance(usage, dict) else row
    generated, prompt = (_amount(costs, names) for names in (_GENERATED, _PROMPT))
    return Output(
        text=row.text(column),
        generated_tokens=None if generated is None else round(generated),
        prompt_tokens=None if prompt is None else round(prompt),
        seconds=_amount(costs, _SECONDS),
    )


def _amount(row: Row, names: Names) -> float | None:
    column = row.find(tuple((prefix + name,) for (name,) in names for prefix in ("", "usage.")))
    if isinstance(tokens := row.get(column), list) and names is not _SECONDS:
        return len(tokens)
    text = row.text(column)
    if not text:
        return None
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise row.error(f"{column!r} must be a number, 0 or more, not {quote(text)}")
