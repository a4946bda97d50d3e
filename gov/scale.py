"""Finds a model's entropy scale where no profile gives it, and keeps it for next time."""

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import median

from gov.backends.protocol import Backend
from gov.data import load_problems
from gov.decomposition.prompts import ATTEMPT
from gov.decomposition.worker import Worker
from gov.errors import InputError
from gov.files import cache_folder, write_whole
from gov.governors.breadth import BreadthGovernor
from gov.governors.budget import Budget
from gov.search.calibration import Calibration, Knots, knots_from
from gov.search.drafting import Draft
from gov.search.driver import Driver, Job
from gov.search.needs import Search
from gov.settings import Settings, load_settings
from gov.solving.solver import Solver

FORMAT = 1
_PROBLEMS, _TOKENS, _TASK_TOKENS = 12, 192, 64
_SMALL = (
    "Which git command shows the list of commits that were made on the current branch?",
    "Who painted the Mona Lisa, the portrait that hangs in the Louvre in Paris?",
    "Suggest a subject line for an email that asks my landlord to repair the heating.",
    "Explain in one sentence why the sky looks blue on a clear and sunny day.",
    "Change the date 2024-03-09 into the long form with the month written as a word.",
)
_LARGE = (
    "Build a chat application with logins, group rooms, file sharing and push notifications.",
    "Restore a rusty classic car to the point where it passes its roadworthiness inspection.",
    "Move our company's servers to the cloud and bring the monthly cost under control.",
    "Design a board game, test it with players, and get it manufactured and sold.",
    "Reduce waiting times in a busy hospital emergency department without hiring any more staff.",
)


def with_scale(settings: Settings, backend: Backend) -> Settings:
    """Fill in missing knots, so that the default threshold is at the median built-in problem."""
    # A remote backend that was passed in ready-made is not named in the settings.
    if "server" in backend.identity and not settings.remote.base_url:
        same = settings.model_dump(include={"model", "tokenizer", "prompt"})
        if settings.calibration == load_settings(**same).calibration:  # the shipped, local one
            settings = settings.model_copy(update={"calibration": Calibration()})
    if settings.calibration.knots:
        return settings
    key = [settings.prompt.model_dump(), settings.calibration.estimator]
    knots = _cached(settings, backend, key, lambda: _measure_drafts(settings, backend))
    return settings.changed(calibration={"knots": knots})


def with_task_scale(settings: Settings, backend: Backend) -> Settings:
    """Fill in the knots of `decompose`, midway between attempts at small and at large tasks."""
    if settings.decompose.knots:
        return settings
    key = [ATTEMPT.model_dump(), _SMALL, _LARGE]
    knots = _cached(settings, backend, key, lambda: _measure_attempts(settings, backend))
    return settings.changed(decompose={"knots": knots})


def _cached(
    settings: Settings, backend: Backend, key: Sequence[object], measure: Callable[[], Knots]
) -> Knots:
    """Return the knots that are stored under `key`, or measure and store them."""
    # These also shape a draft. Defaults stay out of the key, so that a new option keeps old keys.
    drafting = settings.search.model_dump(exclude_defaults=True, exclude={"confidence"})
    key = [*key, *filter(None, [drafting, settings.tokenizer])]
    digest = hashlib.sha256(json.dumps([FORMAT, dict(backend.identity), *key]).encode())
    path = cache_folder() / "scales" / f"{digest.hexdigest()[:32]}.json"
    with suppress(OSError, ValueError):
        if stored := Calibration(knots=json.loads(path.read_bytes())).knots:
            return stored
    knots = measure()
    # A loaded model has no revision to find it by. A served one is found by its listing.
    if backend.identity.get("revision") or backend.identity.get("listing"):
        with suppress(InputError):  # a full or read-only disk costs a few seconds, not the run
            write_whole(path, json.dumps(knots).encode())
    return knots


def _measure_drafts(settings: Settings, backend: Backend) -> Knots:
    solver, searches = Solver(settings, backend.codec, backend.identity), []
    for problem in load_problems(None, limit=_PROBLEMS):
        with suppress(InputError):
            searches.append(solver.writer(problem.question).write())
    if not searches:
        raise InputError(
            f"the prompt leaves no room in a context of {backend.codec.context} tokens"
        )
    nats = _nats(searches, _TOKENS, settings.calibration, backend)
    return knots_from(nats, median(nats))


def _measure_attempts(settings: Settings, backend: Backend) -> Knots:
    worker = Worker(Solver(settings, backend.codec, backend.identity))
    searches = [worker.attempt(task, None, ()) for task in (*_SMALL, *_LARGE)]
    nats = _nats(searches, _TASK_TOKENS, settings.decompose.calibration, backend)
    middle = max(math.sqrt(median(nats[: len(_SMALL)]) * median(nats[len(_SMALL) :])), 1e-3)
    return round(middle / 2, 5), round(middle, 5), round(middle * 4, 5)


def _nats(
    searches: list[Search[Draft]], tokens: int, calibration: Calibration, backend: Backend
) -> list[float]:
    jobs = [Job(search, Budget(max_tokens=tokens).ledger()) for search in searches]
    list(Driver(backend, BreadthGovernor().select_many).run(jobs))
    return [calibration.measure(job.outcome().tokens)[0] for job in jobs]
