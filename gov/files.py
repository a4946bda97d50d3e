"""Where gov keeps things between runs, and how it writes them."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from gov.errors import InputError


def cache_folder() -> Path:
    return Path(os.environ.get("GOV_CACHE") or user_cache_path("gov"))


def write_whole(path: Path, content: bytes) -> None:
    """A reader, or a kill, finds the old file or the new one and never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
