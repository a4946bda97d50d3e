"""`calibrate`: measures a model on the user's kind of task, and writes its profile."""

from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import tomli_w

from gov.backends.remote.options import EXACT, ONLY_MODEL
from gov.calibration.fitting import Labelled, fit
from gov.data import Columns, Dataset, Problem
from gov.errors import InputError
from gov.evaluation.attempts import context_for, is_right
from gov.evaluation.baselines.samples import SamplePool
from gov.evaluation.resuming import Progress
from gov.evaluation.run import data_name, read_problems
from gov.evaluation.worker import replaying
from gov.governors.budget import UNLIMITED
from gov.reasoner import Reasoner
from gov.search.calibration import ESTIMATORS
from gov.search.coroutines import Search, together
from gov.search.driver import Driver, Job
from gov.search.sampler import Draft
from gov.search.vote import Equal
from gov.settings.files import PROFILE_FORMAT, read_toml
from gov.tasks.context import Context
from gov.util.files import check_replaceable, write_whole

FEWEST_PROBLEMS = 100


def calibrate(
    data: str | Path | Sequence[Problem],
    *,
    out: str | Path = "profile.toml",
    force: bool = False,
    limit: int | None = 300,
    skip: int = 0,
    question_column: str | None = None,
    answer_column: str | None = None,
    template: str | None = None,
    samples: int = 4,
    reasoner: Reasoner | None = None,
    on_start: Callable[[Dataset], None] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Return the profile, which is also written to `out`. `settings` go to `Reasoner`."""
    if reasoner and settings:
        raise InputError(f"give {min(settings)} to the Reasoner, or give no reasoner")
    _check_out(Path(out), force)
    columns = Columns(question_column, answer_column, template)
    dataset = read_problems(data, limit, skip, columns, need_answers=False)
    problems = dataset.problems
    if len(problems) < FEWEST_PROBLEMS:
        raise InputError(
            f"calibration needs {FEWEST_PROBLEMS} problems or more, not {len(problems)}"
        )
    referenced = all(problem.answer is not None for problem in problems)
    if not (fewest := 0 if referenced else 2) <= samples <= 64:
        raise InputError(f"samples must be from {fewest} to 64, not {samples}")
    if on_start:
        on_start(dataset)

    reasoner = reasoner or Reasoner(**settings)
    context, drafts, right = reasoner.context, [], 0
    searches = (
        _label(context_for(p, context), n, p, samples, referenced) for n, p in enumerate(problems)
    )
    with closing(replaying(reasoner)) as backend:
        driver = Driver(backend, context.settings.breadth.select_many)
        passes = driver.run(Job(search, UNLIMITED.ledger()) for search in searches)
        for done, job in enumerate(chain.from_iterable(passes), 1):
            drafts += job.outcome()
            right += job.outcome()[0].right
            if on_progress:
                on_progress(Progress("calibrate", done, len(problems), right / done))

    calibration, figures = fit(sorted(drafts, key=lambda draft: draft.problem))
    identity, model = reasoner.backend.identity, context.settings.model
    measured = {
        "data": data_name(data),
        "problems": len(problems),
        "samples": samples,
        "labels": "references" if referenced else "agreement",
        **{key: identity[key] for key in ("revision", "precision")},
        **{
            k: round(v, 3) if isinstance(v, float) else v
            for k, v in figures.items()
            if v is not None
        },
    }
    profile = {
        "format": PROFILE_FORMAT,
        "model": identity["model"] if model == ONLY_MODEL else model,
        "entropy": identity.get("entropy", EXACT),
        **context.settings.model_dump(
            mode="json", include={"tokenizer", "sampling", "prompt"}, exclude_none=True
        ),
        "calibration": calibration.model_dump(mode="json"),
        "measured": measured,
    }
    _check_out(Path(out), force)  # again, because the run can take hours
    write_whole(Path(out), tomli_w.dumps(profile, multiline_strings=True).encode())
    return profile


def _check_out(out: Path, force: bool) -> None:
    fitted = {"format", "calibration", "measured"}
    check_replaceable(out, "profile", lambda file: read_toml(file).keys() >= fitted)
    if out.exists() and not force:
        raise InputError(f"{out} exists: name another file, or replace it with --force")


def _label(
    context: Context, number: int, problem: Problem, samples: int, referenced: bool
) -> Search[list[Labelled]]:
    try:
        sampler = context.sampler(problem.question)
    except InputError as error:
        raise InputError(f"problem {problem.id}: {error}") from None
    sampled = map(SamplePool(sampler, context.settings).take, range(samples))
    drafts = yield from together([sampler.generate(), *sampled])
    return [
        Labelled(
            problem=number,
            greedy=draft is drafts[0],
            right=is_right(problem, draft.answer, draft.text)
            if referenced
            else _agreed(draft, drafts, context.kind.equal),
            nats=[estimate(draft.tokens, context.kind) for estimate in ESTIMATORS.values()],
            signals=None
            if draft.answer is None
            else context.kind.signals(problem.question, draft.tokens),
        )
        for draft in drafts
    ]


def _agreed(draft: Draft, drafts: Sequence[Draft], equal: Equal) -> bool:
    """Return whether half of the other drafts agree with this one, which stands in for right."""
    others = [other.answer for other in drafts if other is not draft]
    agree = (bool(draft.answer and answer and equal(draft.answer, answer)) for answer in others)
    return 2 * sum(agree) >= len(others)
