"""Where gov keeps things between runs, and how it writes files without losing any."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from gov.errors import InputError


def cache_folder() -> Path:
    return Path(os.environ.get("GOV_CACHE") or user_cache_path("gov"))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an OSError, such as a full disk, into an InputError that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def write_whole(path: Path, content: bytes) -> None:
    """Write atomically: a reader finds the old file or the new one, and never a part."""
    with writing(path):
        path = Path(os.path.realpath(path))  # or a link would be replaced instead of its target
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".gov-{secrets.token_hex(8)}")
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def check_replaceable(path: Path, kind: str, is_ours: Callable[[Path], bool]) -> None:
    """Raise InputError unless `path` is free, empty, or a `kind` of file that gov wrote.

    `is_ours` judges a file by its content, and may raise ValueError to say no.
    """
    with writing(path):
        target = Path(os.path.realpath(path))
        if path.exists() or target.exists():
            if not target.is_file():
                raise InputError(f"cannot write {path}: it is not a plain file")
            try:
                ours = not target.stat().st_size or is_ours(target)
            except ValueError:
                ours = False
            if not ours:
                raise InputError(
                    f"{path} is not a {kind} that gov wrote: move it, or choose another name"
                )
        folder = next(parent for parent in target.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"cannot write {path}: {folder} is not a folder that you can write to")


def head(path: Path) -> bytes:
    """Return the start of a file, which is enough to tell what wrote it."""
    with path.open("rb") as file:
        return file.read(4096)
