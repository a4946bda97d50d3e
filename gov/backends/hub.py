"""Loads models and tokenizers from a folder or the hub. Each failure is a one-line InputError."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import errors, snapshot_download
from huggingface_hub.utils.tqdm import tqdm
from transformers.utils.logging import set_tqdm_hook

from gov.errors import InputError, first_line

T = TypeVar("T")
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_OTHER_FORMATS = ["consolidated*", "original/*", "onnx/*", "openvino/*", "coreml/*", "runs/*"]


class _DelayedBar(tqdm):
    """A progress bar that appears after two seconds, so that a cache hit shows none."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"delay": 2})  # type: ignore[no-untyped-call]


def locate(name: str, *, weights: bool = True) -> Path:
    """Return the model's folder, downloading it if need be. A cached one needs no network."""
    if Path(name).is_dir():
        return Path(name)
    wanted = [*_SMALL_FILES, "*.safetensors"] if weights else _SMALL_FILES
    try:
        patterns: dict[str, Any] = {"allow_patterns": wanted, "ignore_patterns": _OTHER_FORMATS}
        return Path(snapshot_download(name, tqdm_class=_DelayedBar, **patterns))
    except errors.GatedRepoError as error:
        raise InputError(f"{name} is gated: accept its terms, then run: hf auth login") from error
    except (OSError, ValueError, errors.HfHubHTTPError) as error:
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        status = getattr(response, "status_code", None)
        if isinstance(error, errors.HFValidationError) or status in (401, 403, 404):
            cause = f"unknown model {name!r}: no such folder, and the hub offers none"
        elif isinstance(error, errors.LocalEntryNotFoundError) and status is None:
            cause = f"{name} is not downloaded, and there is no network"
        else:
            cause = f"cannot download {name}: {first_line(error)}"
        raise InputError(cause) from error


def load(loader: Callable[..., T], folder: Path, **options: Any) -> T:
    """Call `loader(folder, ...)`, without its progress bar, and never run the folder's code."""
    before = set_tqdm_hook(lambda make, args, flags: make(*args, **flags | {"disable": True}))
    try:
        return loader(str(folder), trust_remote_code=False, **options)
    except Exception as error:  # each damaged file has its own library's kind of error
        own_code = "trust_remote_code" in str(error)
        cause = "it needs its own code to run; if you trust it, load it and pass it to Reasoner"
        raise InputError(
            f"cannot load {folder}: {cause if own_code else first_line(error)}"
        ) from error
    finally:
        set_tqdm_hook(before)


def load_tokenizer(folder: Path) -> Any:
    """Return the tokenizer in tokenizer.json, without the torch import of `AutoTokenizer`."""
    from transformers import PreTrainedTokenizerFast

    if not (folder / "tokenizer.json").is_file():
        raise InputError(f"{folder} has no tokenizer.json")
    return load(PreTrainedTokenizerFast.from_pretrained, folder)


def revision(name: str, folder: Path) -> str:
    """Return a hub model's commit, or a digest of a folder's file sizes and times."""
    if not Path(name).is_dir():
        return folder.name
    files = (file for file in folder.iterdir() if file.is_file())
    marks = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
    return hashlib.sha1(repr(marks).encode()).hexdigest()
