"""`gov eval` and `gov calibrate`"""

import json as jsonlib
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gov.cli.options import Json, with_settings
from gov.errors import InputError

if TYPE_CHECKING:
    from gov.data import Dataset

_DATA = "gsm8k, svamp, math500, bbh/TASK, aqua, game24, or a JSONL, JSON, CSV, TSV or Parquet file."
Limit = Annotated[int | None, typer.Option(help="Use at most this many problems.")]
Skip = Annotated[int, typer.Option(help="Leave out this many first problems.")]
QuestionColumn = Annotated[str | None, typer.Option(help="The column that holds the question.")]
AnswerColumn = Annotated[str | None, typer.Option(help="The column that holds the reference.")]
Template = Annotated[
    str | None, typer.Option(help="Write each question from columns: '{passage} {question}'.")
]


@with_settings
def evaluate(
    data: Annotated[
        str | None, typer.Argument(help=f"{_DATA} [default: a small built-in set]")
    ] = None,
    method: Annotated[
        str, typer.Option(help="Any of gov, cot, sc, asc, deepconf, tot; such as sc:samples=4.")
    ] = "gov,cot",
    limit: Limit = None,
    skip: Skip = 0,
    out: Annotated[
        Path | None, typer.Option(help="The results' folder. [default: runs/...]")
    ] = None,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Run each method at several budgets.")
    ] = False,
    shuffles: Annotated[int, typer.Option(help="Average voting over orders of the samples.")] = 1,
    pool: Annotated[int, typer.Option(help="The samples that are shuffled.")] = 16,
    at: Annotated[
        str | None, typer.Option(help="Compare tokens at this method's accuracy.")
    ] = None,
    replay: Annotated[
        bool, typer.Option(help="Reuse stored generations. Off to time a run.")
    ] = True,
    imports: Annotated[
        list[str] | None, typer.Option("--import", help="NAME=FILE of another tool's outputs.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Run this many engines on Ray. [with --ray: one a GPU]")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(help="local, auto, or a Ray cluster's HOST:PORT.")
    ] = None,
    question_column: QuestionColumn = None,
    answer_column: AnswerColumn = None,
    template: Template = None,
    json: Json = False,
    **settings: Any,
) -> None:
    """Compare methods on a benchmark. The same command resumes a run."""
    from gov.cli.show_report import progress_bar, show_report
    from gov.evaluation.run import evaluate as run

    named = {name: path for name, _, path in (item.partition("=") for item in imports or ())}
    if not all(named.values()) or len(named) != len(imports or ()):
        raise InputError("--import takes NAME=FILE, each name once")
    # Ray announces a worker's death on stdout, which is for the report alone.
    with redirect_stdout(sys.stderr), progress_bar() as advance:
        report = run(
            data,
            method,
            out=out,
            limit=limit,
            skip=skip,
            question_column=question_column,
            answer_column=answer_column,
            template=template,
            sweep=sweep,
            shuffles=shuffles,
            pool=pool,
            at=at,
            replay=replay,
            imports=named,
            workers=workers,
            ray=ray,
            on_start=partial(_preview, settings),
            on_progress=advance,
            **settings,
        )
    if json:
        print(jsonlib.dumps(report))
    else:
        show_report(report)


@with_settings
def calibrate(
    data: Annotated[str, typer.Argument(help=_DATA)],
    out: Annotated[Path, typer.Option(help="Where to write the profile.")] = Path("profile.toml"),
    force: Annotated[bool, typer.Option("--force", help="Replace a file that is there.")] = False,
    limit: Limit = 300,
    skip: Skip = 0,
    samples: Annotated[int, typer.Option(help="Samples a problem, besides the greedy draft.")] = 4,
    question_column: QuestionColumn = None,
    answer_column: AnswerColumn = None,
    template: Template = None,
    json: Json = False,
    **settings: Any,
) -> None:
    """Fit a model's profile to 100 or more problems, with or without answers."""
    from gov.calibration.run import calibrate as run
    from gov.cli.show_report import progress_bar, show_profile

    with progress_bar() as advance:
        profile = run(
            data,
            out=out,
            force=force,
            limit=limit,
            skip=skip,
            samples=samples,
            question_column=question_column,
            answer_column=answer_column,
            template=template,
            on_start=partial(_preview, settings),
            on_progress=advance,
            **settings,
        )
    if json:
        print(jsonlib.dumps(profile))
    else:
        show_profile(profile, out)


def _preview(settings: dict[str, Any], dataset: "Dataset") -> None:
    from gov.cli.show_report import show_first_problem
    from gov.settings import load_settings

    load_settings(**settings)  # a bad flag is reported before anything else is printed
    show_first_problem(dataset)
