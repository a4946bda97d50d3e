"""Loading from a folder or the hub, with each way of failing put in one line."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from gov.errors import InputError, first_line

T = TypeVar("T")


def load(loader: Callable[..., T], name: str, **options: Any) -> T:
    """Call `loader(name, ...)`. Downloads show their progress; reading from disk is silent."""
    from transformers.utils.logging import set_tqdm_hook

    before = set_tqdm_hook(lambda make, args, flags: make(*args, **flags | {"disable": True}))
    try:
        return _load(loader, name, **options)
    finally:
        set_tqdm_hook(before)


def _load(loader: Callable[..., T], name: str, **options: Any) -> T:
    """What is cached is used without asking the network."""
    try:
        return loader(name, local_files_only=True, **options)
    except (OSError, ValueError) as error:
        if Path(name).exists():
            raise InputError(f"cannot load {name}: {_cause(error)}") from error
    _check_reachable(name)
    try:
        return loader(name, **options)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load {name}: {_cause(error)}") from error


def revision(name: str) -> str:
    """The commit of a cached hub model, or a digest of a folder's file sizes and times."""
    if Path(name).is_dir():
        files = sorted(
            (f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in Path(name).iterdir()
        )
        return hashlib.sha1(repr(files).encode()).hexdigest()
    from huggingface_hub import try_to_load_from_cache

    return Path(str(try_to_load_from_cache(name, "config.json"))).parent.name


def _cause(error: Exception) -> str:
    if "trust_remote_code" in str(error):
        return (
            "it needs its own code to run; load it yourself and pass it to Reasoner if you trust it"
        )
    return first_line(error)


def _check_reachable(name: str) -> None:
    """One quick question to the hub. The loaders would retry for minutes, and blur the causes."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=20)
    except errors.GatedRepoError as error:
        raise InputError(f"{name} is gated: accept its terms, then run: hf auth login") from error
    except (errors.HFValidationError, errors.HfHubHTTPError) as error:
        if (status := getattr(getattr(error, "response", None), "status_code", 404)) >= 429:
            raise InputError(f"cannot download {name}: the hub answered {status}") from error
        raise InputError(
            f"unknown model {name!r}: no such folder, and the hub offers none"
        ) from error
    except Exception as error:  # the hub's HTTP library, and so its errors, differ by version
        raise InputError(
            f"{name} is not downloaded, and there is no network: {first_line(error)}"
        ) from error
