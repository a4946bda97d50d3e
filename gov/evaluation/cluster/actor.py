"""The Ray actor. It works in short turns, so that its results leave as they come."""

import socket
from collections.abc import Callable
from typing import Any

from gov.data import Problem
from gov.evaluation.results import Outcome
from gov.evaluation.worker import Assignment, Worker, replaying
from gov.reasoner import Reasoner

_TURN_SECONDS = 0.25


class Actor:
    def load(self, build: Callable[[], Reasoner], replay: bool, local: bool) -> dict[str, Any]:
        """Make the worker and describe it. Ray would report a constructor's error as a death."""
        reasoner = build()
        # Nodes often share a home folder, and SQLite's log cannot be shared between machines.
        store = "generations" if local else f"generations-{socket.gethostname()}"
        self._worker = Worker(reasoner, replaying(reasoner, replay, store))
        return self._worker.describe()

    def turn(
        self, assignment: Assignment, offered: list[Problem]
    ) -> tuple[list[Outcome], list[str]]:
        """Return what finished, and the ids of the problems that there was no room for."""
        self._worker.submit(assignment, offered)
        outcomes = list(self._worker.run(_TURN_SECONDS))
        return outcomes, [problem.id for problem in self._worker.withdraw()]
