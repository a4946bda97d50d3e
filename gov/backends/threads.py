"""Keeps OpenMP's threads within the cores that are free, and usable after a fork.

They spin while they wait for each other. If one loses its core to another process, the rest spin
at every barrier until it is back, and a pass takes many times as long as on fewer threads.
"""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import joblib
import torch
from threadpoolctl import ThreadpoolController

_WINDOW = 0.05  # seconds between readings; the kernel reports idle time in hundredths
_CROWDED = 0.25  # threads waiting for a core, on average, at which there are too many
_SPARE = 0.7  # the share of a window that a core must have been idle to count as free


class Reading(NamedTuple):
    """Running totals, in seconds."""

    clock: float
    waited: dict[str, float]  # by each thread of this process, for a core
    idle: float  # of the cores that this process may use


def read_load() -> Reading:
    """Return the totals now. Only Linux reports them; elsewhere no thread is seen to wait."""
    waited, idle = {}, 0.0
    with suppress(OSError):
        for task in Path("/proc/self/task").iterdir():
            with suppress(OSError):  # the thread has just ended
                waited[task.name] = int((task / "schedstat").read_bytes().split()[1]) / 1e9
        lines = Path("/proc/stat").read_text().partition("intr")[0].splitlines()
        ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
        ticks = sum(int(f[4]) + int(f[5]) for f in map(str.split, lines) if f[0] in ours)
        idle = ticks / os.sysconf("SC_CLK_TCK")
    return Reading(time.monotonic(), waited, idle)


class ThreadLimit:
    """Falls when threads wait for a core, and rises again when cores are idle."""

    def __init__(self, cores: int) -> None:
        self._cores = self._limit = cores
        self._last, self._due = read_load(), 0.0

    def grant(self, wanted: int) -> int:
        """Return how many of `wanted` threads to run now."""
        if (now := time.monotonic()) >= max(self._due, self._last.clock + _WINDOW):
            self.update(read_load(), wanted)
            self._due = now + 100 * (time.monotonic() - now)  # many threads are slow to read
        return min(wanted, self._limit)

    def update(self, reading: Reading, wanted: int) -> None:
        last, self._last = self._last, reading
        seconds = reading.clock - last.clock
        waits = [total - last.waited.get(task, 0) for task, total in reading.waited.items()]
        waiting, idle = sum(waits) / seconds, (reading.idle - last.idle) / seconds
        if waiting > _CROWDED:
            self._limit = max(min(wanted, self._limit) - math.ceil(waiting), 1)
        else:
            self._limit = min(self._limit + max(int(idle + 1 - _SPARE), 0), self._cores)


_limit = ThreadLimit(joblib.cpu_count())  # that count honours affinity and a container's quota


@contextmanager
def free_threads() -> Iterator[int]:
    """Run torch on as many of its threads as have a free core, and then restore its setting."""
    own = torch.get_num_threads()
    if (granted := _limit.grant(own)) != own:
        torch.set_num_threads(granted)
    try:
        yield granted
    finally:
        if granted != own:
            torch.set_num_threads(own)


def _release_threads() -> None:
    """Release GNU OpenMP's threads, which a forked child would wait for but not inherit.

    Once they are released, parent and child each start their own when they next need them.
    """
    for library in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        library.dynlib.omp_pause_resource_all(1)  # omp_pause_soft, which keeps the settings


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_release_threads)
