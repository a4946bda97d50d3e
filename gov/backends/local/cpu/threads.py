"""Gives numba's kernels the same threads as torch."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import torch

from gov.backends.threads import free_threads

_matched = threading.local()  # numba's setting is per calling thread


@contextmanager
def kernel_threads() -> Iterator[None]:
    """Apply `free_threads` to the kernels. Within a pass, it notices a load that has just begun."""
    with free_threads() as threads:
        if getattr(_matched, "threads", None) != threads:
            numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
            if torch.get_num_threads() != threads:  # numba's first use resets OpenMP's setting
                torch.set_num_threads(threads)
            _matched.threads = threads
        yield


def _adopt_pool() -> None:
    """numba ends a child of the process that launched its OpenMP pool, lest it hang.

    The threads were released before the fork, so the child can launch the pool as its own.
    """
    if pool := sys.modules.get("numba.np.ufunc.omppool"):
        ctypes.CFUNCTYPE(None, ctypes.c_int)(pool.launch_threads)(numba.config.NUMBA_NUM_THREADS)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_adopt_pool)
