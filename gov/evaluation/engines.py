"""Where an evaluation's problems are attempted: in this process, or on Ray."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from gov.data import Problem
from gov.errors import InputError, require
from gov.evaluation.results import Outcome
from gov.evaluation.worker import Assignment, Worker, replaying
from gov.reasoner import Reasoner
from gov.settings import load_settings

Recipe = Callable[[], Reasoner]
_MOST_WORKERS = 1024


class Engines(Protocol):
    """One worker, or a cluster of them."""

    def describe(self) -> dict[str, Any]: ...

    def attempt(self, assignment: Assignment, problems: Iterable[Problem]) -> Iterator[Outcome]:
        """Yield each problem's outcome exactly once, in any order."""


@contextmanager
def open_engines(
    reasoner: Reasoner | Recipe | None,
    settings: Mapping[str, Any],
    replay: bool,
    workers: int | None,
    address: str | None,
) -> Iterator[Engines]:
    if workers is None and address is None:
        made = reasoner() if callable(reasoner) else reasoner or Reasoner(**settings)
        with closing(replaying(made, replay)) as backend:
            yield Worker(made, backend)
        return
    if workers is not None and not 1 <= workers <= _MOST_WORKERS:
        raise InputError(f"workers must be from 1 to {_MOST_WORKERS}, not {workers}")
    if isinstance(reasoner, Reasoner):
        raise InputError("each worker makes its own Reasoner: give a function that returns one")
    recipe, device = (reasoner, "auto") if reasoner else _portable(settings)
    require("ray", "ray")
    from gov.evaluation.cluster.coordinator import open_cluster

    with open_cluster(recipe, replay, device, workers, address) as cluster:
        yield cluster


def _portable(given: Mapping[str, Any]) -> tuple[Recipe, str]:
    """Return a recipe and its device. Files are read here, because other nodes lack them."""
    names = inspect.signature(Reasoner).parameters.keys() - {"model", "config", "profile"}
    parts = {name: value for name, value in given.items() if name in names}
    plain = {name: value for name, value in given.items() if name not in names}
    if isinstance(plain.get("model"), Path):
        plain["model"] = str(plain["model"])
    settings = load_settings(**plain)
    config = settings.flat() | {"embedder": settings.breadth.embedder}
    return partial(Reasoner, config=config, **parts), settings.engine.device
