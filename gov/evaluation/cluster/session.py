"""Starts a private Ray on this machine, or joins a cluster, and shares its hardware out."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import ray

from gov.errors import InputError, first_line

LOCAL = "local"
_STORE_BYTES = 256 * 2**20  # only problems and traces pass through it
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}


@contextmanager
def session(address: str) -> Iterator[None]:
    """Connect to Ray for the duration. One that the caller started is used and left running."""
    if ray.is_initialized():
        yield
        return
    try:
        if address == LOCAL:
            _start_private()
        else:
            _join(address)
        yield
    finally:
        ray.shutdown()


def _start_private() -> None:
    """Start a Ray that listens on loopback only and contacts nothing outside.

    Ray has no public switch for most of this. If it renames one, the patch fails before it starts.
    """
    # With clusters on, Ray finds its address by the route to 8.8.8.8 and listens on every one.
    environment = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        patch.dict(os.environ, environment),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Under `uv run`, each worker would copy the folder and install its packages again.
        patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        # It asks three clouds' metadata services, even with the dashboard and statistics off.
        patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init(
            LOCAL,
            include_dashboard=False,
            object_store_memory=_STORE_BYTES,
            resources={"TPU": 0},  # a TPU that it finds is looked up in Google's metadata service
            **_QUIET,
        )


def _join(address: str) -> None:
    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"cannot join Ray at {address}: {first_line(error)}") from error


def shares(
    nodes: Sequence[Mapping[str, float]], device: str, workers: int | None
) -> tuple[int, dict[str, int]]:
    """Return how many workers run on nodes with these resources, and what each reserves."""
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    if device == "cuda" or (device == "auto" and gpus):
        if (workers or 1) > gpus:
            raise InputError(f"each worker needs a GPU, and Ray has {gpus} for {workers or 1}")
        return workers or gpus, {"num_gpus": 1, "num_cpus": 0}
    cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    if not cores:
        raise InputError("no node of the Ray cluster offers a CPU")
    workers = workers or len(cores)
    # Ray gives a worker as many threads as it has cores, and one thread if it reserves none.
    fitting = (n for n in range(1, max(cores) + 1) if sum(c // n for c in cores) >= workers)
    return workers, {"num_gpus": 0, "num_cpus": max(fitting, default=0)}
