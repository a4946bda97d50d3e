"""Reads config files, profiles and presets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import rtoml

from gov.errors import InputError, first_line
from gov.util.validated import shown

PROFILE_FORMAT = 1
_LARGEST_FILE = 2**20
_MOST_MARKS = 50_000  # each dot, bracket or brace can open a table, which takes 1 kB to parse
Source = str | Path | Mapping[str, Any] | None


def read_preset(name: str) -> dict[str, Any]:
    if name not in (presets := _shipped("configs")):
        raise InputError(f"no preset {shown(name)}; presets: {', '.join(sorted(presets))}")
    return read_layer(presets[name])


def shipped_profile(model: Any) -> dict[str, Any]:
    profiles = map(read_layer, _shipped("models").values())
    return next((profile for profile in profiles if profile["model"] == model), {})


def _shipped(kind: str) -> dict[str, Path]:
    """Return the shipped files, which are inside an installed package and beside a clone's."""
    package = Path(__file__).parent.parent
    folder = package / kind if (package / kind).is_dir() else package.parent / kind
    return {file.stem: file for file in folder.glob("*.toml")}


def read_toml(path: str | Path) -> dict[str, Any]:
    """Parse a settings file in bounded time and memory, or raise InputError."""
    try:
        with Path(path).open("rb") as file:
            raw = file.read(_LARGEST_FILE + 1)
        if len(raw) > _LARGEST_FILE or sum(map(raw.count, b".[{")) > _MOST_MARKS:
            raise InputError(
                f"{path} is over the limit for settings: 1 MB, {_MOST_MARKS:,} dots and brackets"
            )
        # tomllib has no limit on nesting, and needs quadratic memory for a dotted key.
        return rtoml.loads(raw.decode("utf-8-sig").replace("\r\n", "\n"))
    except OSError as error:
        raise InputError(f"cannot read {path!s:.300}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8: save it as UTF-8") from error
    except rtoml.TomlParsingError as error:
        raise InputError(f"{path} is not valid TOML: {first_line(error):.200}") from error


def read_layer(source: Source) -> dict[str, Any]:
    values = read_toml(source) if isinstance(source, str | Path) else dict(source or {})
    if (found := values.pop("format", PROFILE_FORMAT)) != PROFILE_FORMAT:
        raise InputError(f"this gov reads settings of format {PROFILE_FORMAT}, not {shown(found)}")
    values.pop("measured", None)  # a profile's account of how it was made
    return values
