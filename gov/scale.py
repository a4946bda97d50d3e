"""Finds the entropy scale of a model that has no profile, and keeps it for next time."""

import hashlib
import json
from contextlib import suppress
from statistics import median

from gov.backends.protocol import Backend
from gov.data import load_problems
from gov.errors import InputError
from gov.files import cache_folder, write_whole
from gov.governors.budget import Budget
from gov.search.calibration import Calibration, knots_from
from gov.search.driver import Driver, Job
from gov.search.solver import Solver
from gov.settings import Settings, load_settings

FORMAT = 1
_PROBLEMS, _TOKENS = 12, 192


def with_scale(settings: Settings, backend: Backend) -> Settings:
    """The threshold's default falls on the median draft of a few embedded problems."""
    # A remote backend that was passed in ready-made is not named in the settings.
    unnamed = "server" in backend.identity and not settings.remote.base_url
    if unnamed and settings.calibration == load_settings(model=settings.model).calibration:
        settings = settings.model_copy(update={"calibration": Calibration()})
    if settings.calibration.knots:
        return settings
    estimator = settings.calibration.estimator
    key = json.dumps([FORMAT, dict(backend.identity), settings.prompt.model_dump(), estimator])
    path = cache_folder() / "scales" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
    try:
        knots = Calibration(knots=json.loads(path.read_bytes())).knots
    except (OSError, ValueError):
        knots = _measure(settings, backend)
        # A model in memory is not known again. One on a server is, by how the server lists it.
        if backend.identity.get("revision") or backend.identity.get("listing"):
            with suppress(InputError):  # a read-only home costs a few seconds, not the run
                write_whole(path, json.dumps(knots).encode())
    return settings.changed(calibration={"knots": knots})


def _measure(settings: Settings, backend: Backend) -> tuple[float, float, float]:
    solver, budget = Solver(settings, backend.codec, backend.identity), Budget(max_tokens=_TOKENS)
    jobs = []
    for problem in load_problems(None, limit=_PROBLEMS):
        with suppress(InputError):
            jobs.append(Job(solver.writer(problem.question).write(), budget.ledger()))
    if not jobs:
        raise InputError(
            f"the prompt leaves no room in a context of {backend.codec.context} tokens"
        )
    drafts = [job.outcome() for job in Driver(backend, settings.breadth.select_many).run(jobs)]
    nats = [settings.calibration.measure(draft.tokens)[0] for draft in drafts]
    return knots_from(nats, median(nats))
