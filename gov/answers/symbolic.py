"""Compare LaTeX in a worker process, which can be killed when an expression is too costly."""

import atexit
import contextlib
import json
import os
import subprocess
import sys
import threading
import warnings
from pathlib import Path
from queue import Empty, SimpleQueue

_START_SECONDS = 120.0
_COMPARE_SECONDS = 5.0


class _Worker:
    """One child process that answers each line of JSON with one line."""

    def __init__(self) -> None:
        # Run by path, so that neither the user's script nor this package is imported again.
        script = str(Path(__file__).with_name("worker.py"))
        self._process = subprocess.Popen(
            [sys.executable, "-P", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        self._replies: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._replies.put(line.strip())
        self._replies.put(b"")

    def ask(self, a: str, b: str, seconds: float) -> bool | None:
        """Return the verdict, or None if the worker is dead or too slow."""
        assert self._process.stdin
        with contextlib.suppress(OSError, Empty):
            self._process.stdin.write(json.dumps([a, b]).encode() + b"\n")
            return {b"1": True, b"0": False}.get(self._replies.get(timeout=seconds))
        return None

    def close(self) -> None:
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        self._process.stdin.close()


_lock = threading.Lock()
_worker: _Worker | None = None


def equal(a: str, b: str) -> bool:
    """Say whether math-verify finds two expressions equal in time. Safe in any thread."""
    global _worker
    with _lock:
        verdict = None
        try:
            if _worker is None:
                _worker = _Worker()
                if not _worker.ask("x+x", "2x", _START_SECONDS):
                    warnings.warn(
                        "math-verify did not start: LaTeX is compared as text", stacklevel=2
                    )
                    return False
            verdict = _worker.ask(a, b, _COMPARE_SECONDS)
            return bool(verdict)
        finally:
            if verdict is None:  # also on Ctrl-C: a late reply must not answer the next question
                _stop()


@atexit.register
def _stop() -> None:
    global _worker
    worker, _worker = _worker, None
    if worker is not None:
        worker.close()


def _forget() -> None:
    """Drop the worker in a forked child, which must not share its parent's."""
    global _lock, _worker
    _lock, _worker = threading.Lock(), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
