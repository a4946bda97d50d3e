"""The `gov` command as a process of its own."""

import atexit
import gc
import os
import sys
from contextlib import suppress

from gov.cli import main


def launch() -> None:
    """Run the command with little garbage collection, and exit without tearing objects down.

    torch and transformers make a million lasting objects, which would slow each start and exit.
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
    """Exit at once, unless there is a crash or unwritten output for Python to report."""
    if isinstance(status, int):
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)


if __name__ == "__main__":
    launch()
