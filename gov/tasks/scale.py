"""Finds a model's entropy scale where no profile gives it, and keeps it for next time."""

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.resources import files
from statistics import median

from gov.errors import InputError
from gov.governors.budget import Budget
from gov.search.calibration import Calibration, Knots, knots_from
from gov.search.coroutines import Search
from gov.search.driver import Driver, Job
from gov.search.sampler import Draft
from gov.settings import Settings, load_settings
from gov.tasks.context import Context
from gov.tasks.decompose.prompter import Prompter
from gov.tasks.decompose.prompts import ATTEMPT
from gov.util.files import cache_folder, write_whole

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


def with_scale(settings: Settings, driver: Driver) -> Settings:
    """Fill in missing knots, so that the default threshold is at the median built-in problem."""
    # A remote backend that was passed in ready-made is not named in the settings.
    if "server" in driver.backend.identity and not settings.remote.base_url:
        same = settings.model_dump(include={"model", "tokenizer", "prompt"})
        if settings.calibration == load_settings(**same).calibration:  # the shipped, local one
            settings = settings.model_copy(update={"calibration": Calibration()})
    if settings.calibration.knots:
        return settings
    key = [settings.prompt.model_dump(), settings.calibration.estimator]
    knots = _cached(settings, driver, key, lambda: _measure_drafts(settings, driver))
    return settings.changed(calibration={"knots": knots})


def with_task_scale(settings: Settings, driver: Driver) -> Settings:
    """Fill in the knots of `decompose`, midway between attempts at small and at large tasks."""
    if settings.decompose.knots:
        return settings
    key = [ATTEMPT.model_dump(), _SMALL, _LARGE]
    knots = _cached(settings, driver, key, lambda: _measure_attempts(settings, driver))
    return settings.changed(decompose={"knots": knots})


def _cached(
    settings: Settings, driver: Driver, key: Sequence[object], measure: Callable[[], Knots]
) -> Knots:
    """Return the knots that are stored under `key`, or measure and store them."""
    # These also shape a draft. Defaults stay out of the key, so that a new option keeps old keys.
    drafting = settings.search.model_dump(
        exclude_defaults=True, exclude={"confidence", "draw_ahead"}
    )
    key = [*key, *filter(None, [drafting, settings.tokenizer])]
    digest = hashlib.sha256(json.dumps([FORMAT, dict(driver.backend.identity), *key]).encode())
    path = cache_folder() / "scales" / f"{digest.hexdigest()[:32]}.json"
    with suppress(OSError, ValueError):
        if stored := Calibration(knots=json.loads(path.read_bytes())).knots:
            return stored
    knots = measure()
    # A loaded model has no revision to find it by. A served one is found by its listing.
    if driver.backend.identity.get("revision") or driver.backend.identity.get("listing"):
        with suppress(InputError):  # a full or read-only disk costs a few seconds, not the run
            write_whole(path, json.dumps(knots).encode())
    return knots


def _measure_drafts(settings: Settings, driver: Driver) -> Knots:
    context, searches = Context(settings, driver.backend.tokenizer, driver.backend.identity), []
    problems = (files(type(context.kind).__module__) / "problems.jsonl").read_text("utf-8")
    for line in problems.splitlines()[:_PROBLEMS]:
        with suppress(InputError):
            searches.append(context.sampler(json.loads(line)["question"]).generate())
    if not searches:
        length = driver.backend.tokenizer.context
        raise InputError(f"the prompt leaves no room in a context of {length} tokens")
    drafts = _run(searches, _TOKENS, driver)
    nats = [settings.calibration.measure(draft.tokens, context.kind)[0] for draft in drafts]
    return knots_from(nats, median(nats))


def _measure_attempts(settings: Settings, driver: Driver) -> Knots:
    prompter = Prompter(Context(settings, driver.backend.tokenizer, driver.backend.identity))
    searches = [prompter.attempt(task, None, ()) for task in (*_SMALL, *_LARGE)]
    nats = [prompter.measure(draft.tokens)[0] for draft in _run(searches, _TASK_TOKENS, driver)]
    middle = max(math.sqrt(median(nats[: len(_SMALL)]) * median(nats[len(_SMALL) :])), 1e-3)
    return round(middle / 2, 5), round(middle, 5), round(middle * 4, 5)


def _run(searches: list[Search[Draft]], tokens: int, driver: Driver) -> list[Draft]:
    jobs = [Job(search, Budget(max_tokens=tokens).ledger()) for search in searches]
    list(driver.run(jobs))
    return [job.outcome() for job in jobs]
