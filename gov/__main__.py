"""The `gov` command as a process of its own."""

import atexit
import gc
import os
import sys
from contextlib import suppress

from gov.cli import main


def launch() -> None:
    """torch and transformers make a million objects that live on. Searching them for garbage
    would slow every start, and taking them apart would add over a second to every exit.
    """
    gc.set_threshold(1_500_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(100_000))  # once loading is over
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # before any library's, so it runs after them
    try:
        main()
    except SystemExit as ending:
        statuses += [ending.code or 0] if isinstance(ending.code, int | None) else []
        raise


def _leave(statuses: list[int]) -> None:
    with suppress(OSError):  # output that could not be written is left for Python to report
        for status in statuses:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)


if __name__ == "__main__":
    launch()
