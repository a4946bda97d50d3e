"""Reads a saved trace, and refuses one that is malformed or inconsistent."""

import json
import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError
from pydantic_core import from_json

from gov.errors import InputError
from gov.search.trace import FORMAT, Trace

LARGEST = 128 * 2**20


def load_trace(path: str | Path) -> Trace:
    """Return the trace that `--json` printed or an evaluation saved, in UTF-8 or UTF-16."""
    try:
        with Path(path).open("rb") as file:
            return read_trace(file, str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_trace(file: BinaryIO, name: str) -> Trace:
    data = _parse(file.read(LARGEST + 1), name)
    version = data.get("format") if isinstance(data, dict) else None
    # A newer format may have renamed every other field, so its number is read first.
    if type(version) is int and version > FORMAT:
        raise InputError(
            f"{name} has the newer format {version}, and this gov reads {FORMAT}: upgrade gov"
        )
    if version is None or "nodes" not in data:
        raise InputError(f"{name} is not a trace: save one with gov solve --json")
    if type(version) is not int or version < 1:
        raise InputError(f"{name} is not a trace: its format is {version!r:.40}, not {FORMAT}")
    try:
        trace = Trace.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{name} is not a valid trace: {where:.80}: {first['msg']}") from None
    if fault := next(_faults(trace), None):
        raise InputError(f"{name} is inconsistent: {fault}")
    return trace


def _parse(raw: bytes, name: str) -> Any:
    if len(raw) > LARGEST:
        raise InputError(f"{name} is too large for a trace: over {LARGEST >> 20} MB")
    # A file may be cut inside a character. Without that character, it reads as any truncated one.
    text = raw.decode(json.detect_encoding(raw), "replace")
    if not text or text.isspace():
        raise InputError(f"{name} is empty: the run that wrote it may not have finished")
    try:
        return from_json(text.rstrip().removesuffix("\ufffd"))
    except ValueError as error:
        if str(error).startswith("EOF") and text.lstrip().startswith("{"):
            raise InputError(f"{name} is truncated: it ends in the middle of its JSON") from None
        raise InputError(f"{name} is not a trace: it is not one JSON object ({error})") from None


def _faults(trace: Trace) -> Iterator[str]:
    parents = {node.id: node.parent for node in trace.nodes}
    seen: set[int] = set()
    for node in trace.nodes:
        if node.id in seen:
            yield f"two nodes have the id {node.id}"
        if node.parent is None:
            if seen:
                yield f"node {node.id} is a second root"
        elif node.parent not in parents:
            yield f"node {node.id} has the unknown parent {node.parent}"
        elif node.parent not in seen:
            yield f"node {node.id} does not come after its parent: a cycle, or a wrong order"
        for id in node.needs:
            if id not in parents:
                yield f"node {node.id} needs the unknown node {id}"
        seen.add(node.id)
    yield from (f"the path has the unknown node {id}" for id in trace.path if id not in parents)
    for above, id in pairwise(trace.path):
        if parents[id] != above:
            yield f"the path goes from node {above} to {id}, which is not its child"
    for rejected in trace.rejected:
        for named in (rejected.parent, rejected.after, rejected.twin):
            if named is not None and named not in parents:
                yield f"a rejected candidate names the unknown node {named}"
    threshold = trace.config.get("entropy_threshold")
    if not isinstance(threshold, int | float) or not 0 < threshold <= 1:
        yield "its config has no usable entropy_threshold"
    if not all(math.isfinite(figure or 0) for figure in _figures(trace)):
        yield "one of its figures is not a finite number"


def _figures(trace: Trace) -> Iterator[float | None]:
    yield from (trace.usage.seconds, trace.usage.governor_seconds)
    yield from (vote.share for vote in trace.votes)
    yield from (rejected.similarity for rejected in trace.rejected)
    for node in trace.nodes:
        yield from (node.entropy, node.nats, node.value)
        yield from (entropy for _, entropy in node.plan)
