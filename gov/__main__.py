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
    status: object = "unfinished"
    atexit.register(lambda: _leave(status))  # before any library's, so it runs after them
    try:
        main()
    except SystemExit as ending:
        status = ending.code or 0
        raise


def _leave(status: object) -> None:
    """A crash, and output that could not be written, are left for Python to report."""
    if isinstance(status, int):
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)


if __name__ == "__main__":
    launch()
