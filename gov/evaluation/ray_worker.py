"""The Ray actor: a station that works in short turns, so that its results leave as they come."""

import socket
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from gov.data import Problem
from gov.evaluation.results import Outcome
from gov.evaluation.station import Assignment, Shift, Station, replaying
from gov.reasoner import Reasoner

_TURN_SECONDS = 0.25


class Worker:
    _station: Station
    _shift: Shift | None = None

    def load(self, build: Callable[[], Reasoner], replay: bool, local: bool) -> dict[str, Any]:
        """Not the constructor, whose errors Ray would report as a death."""
        reasoner = build()
        # Nodes often share a home folder, and SQLite's log cannot be shared between machines.
        store = "generations" if local else f"generations-{socket.gethostname()}"
        self._station = Station(reasoner, replaying(reasoner, replay, store))
        return self._station.describe()

    def turn(
        self, assignment: Assignment, offered: list[Problem]
    ) -> tuple[list[Outcome], list[str]]:
        """Gives what finished, and the ids of the problems that it found no room for."""
        if not self._shift or self._shift.assignment != assignment:
            self._shift = self._station.begin(assignment)
        waiting, outcomes, end = deque(offered), [], time.monotonic() + _TURN_SECONDS
        while (waiting or self._shift.driver.busy) and time.monotonic() < end:
            outcomes += self._shift.step(waiting)
        return outcomes, [problem.id for problem in waiting]
