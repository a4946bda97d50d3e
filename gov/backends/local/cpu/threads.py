"""Gives the kernels as many threads as torch has."""

import threading

import numba
import torch

_matched = threading.local()  # numba's setting is per calling thread


def match_threads() -> None:
    if getattr(_matched, "threads", None) != (threads := torch.get_num_threads()):
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        torch.set_num_threads(threads)  # numba's first use resets the OpenMP pool that both share
        _matched.threads = threads
