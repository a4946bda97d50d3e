"""Records work on the GPU once, to replay it without Python."""

import gc
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import torch

T = TypeVar("T")


@torch.inference_mode(False)  # a first capture makes tensors that everyone's later ones update
def capture(works: Sequence[Callable[[], T]], device: torch.device) -> list[Callable[[], T]]:
    """Return, for each work, a function that repeats it on what its input tensors then hold.

    The graphs share their memory, so give the largest first, and use a result before the next
    replay of any of them.
    """
    gc.collect()  # a graph that was collected during a capture would break it
    replays: list[Callable[[], T]] = []
    with torch.cuda.device(device):
        pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        torch.cuda.synchronize()
        # Entered here too, because a capture that fails does not restore the caller's stream.
        with torch.cuda.stream(stream):
            for work in works:
                work()  # compiles kernels and makes lasting allocations, which a capture cannot
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                    result = work()
                replays.append(partial(_replay, graph, result))
    return replays


def _replay(graph: torch.cuda.CUDAGraph, result: T) -> T:
    graph.replay()
    return result
