"""Every setting, and the layers that they come from: profile, then config, then the caller."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from gov.backends.local.options import EngineOptions
from gov.backends.remote.options import EXACT, ONLY_MODEL, RemoteOptions
from gov.backends.sampling import Sampling
from gov.errors import InputError
from gov.governors.breadth import BreadthGovernor
from gov.governors.budget import Budget
from gov.governors.depth import DepthGovernor
from gov.search.calibration import Calibration, Knots
from gov.search.prompt import Prompt
from gov.validated import Validated

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
PROFILE_FORMAT = 1
_LARGEST_FILE = 2**20
Source = str | Path | Mapping[str, Any] | None


class SearchOptions(Validated):
    confidence: float = Field(default=0.85, gt=0, le=1)  # a leading answer this likely ends it
    draft_tokens: int = Field(default=512, ge=1)
    repair: bool = False
    answer_pattern: str | None = None

    @field_validator("answer_pattern")
    @classmethod
    def _one_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and re.compile(pattern).groups != 1:
                raise ValueError("answer_pattern must have exactly one group, the answer")
        except re.error as error:
            raise ValueError(f"answer_pattern is not a regular expression: {error}") from error
        return pattern


class DecomposeOptions(Validated):
    max_tokens: int = Field(default=4000, ge=1)  # a `max_tokens` at the top level sets it too
    knots: Knots | None = None

    def budget(self, shared: Budget) -> Budget:
        return shared.model_copy(update={"max_tokens": self.max_tokens})

    @property
    def calibration(self) -> Calibration:
        """A long, free reply is what marks a task as large, so its entropy is summed."""
        return Calibration(estimator="sum", knots=self.knots)


class Settings(Validated):
    model: str = Field(default=DEFAULT_MODEL, min_length=1)
    tokenizer: str | None = Field(default=None, min_length=1)  # if not the model's own
    seed: int = 0
    int8_revision: str | None = None  # the revision of `model` that passed the fidelity check
    depth: DepthGovernor = DepthGovernor()
    breadth: BreadthGovernor = BreadthGovernor()
    budget: Budget = Budget()
    search: SearchOptions = SearchOptions()
    engine: EngineOptions = EngineOptions()
    remote: RemoteOptions = RemoteOptions()
    sampling: Sampling = Sampling()
    prompt: Prompt = Prompt()
    calibration: Calibration = Calibration()
    decompose: DecomposeOptions = DecomposeOptions()

    def flat(self) -> dict[str, Any]:
        """As a config file has them."""
        values = self.model_dump(exclude={"breadth": {"embedder"}})
        for name in _SECTIONS:
            values |= values.pop(name)
        embedder = self.breadth.embedder
        return values | {"embedder": embedder if isinstance(embedder, str) else "custom"}

    def changed(self, **values: Any) -> "Settings":
        return _from_layers(self.flat() | {"embedder": self.breadth.embedder}, values)


# Users write these sections' fields at the top level. The other sections are tables.
_SECTIONS: dict[str, type[Validated]] = {
    "depth": DepthGovernor,
    "breadth": BreadthGovernor,
    "budget": Budget,
    "search": SearchOptions,
    "engine": EngineOptions,
    "remote": RemoteOptions,
}
_HOMES = {key: name for name, section in _SECTIONS.items() for key in section.model_fields}
_KEYS = sorted(_HOMES.keys() | Settings.model_fields.keys() - _SECTIONS.keys())


def load_settings(config: Source = None, profile: Source = None, **given: Any) -> Settings:
    """`config` is a preset's name, a TOML file or a mapping. A `given` None is not given."""
    given = {key: value for key, value in given.items() if value is not None}
    if isinstance(config, str) and not Path(config).is_file() and not Path(config).suffix:
        config = read_preset(config)
    own, fitted = _read(config), _read(profile)
    if isinstance(profile, str | Path) and not fitted:
        raise InputError(f"the profile {profile} is empty: make it with gov calibrate")
    # The entropy that each calibration was fitted on. A config that does not say is trusted.
    fitted_on = [fitted.pop("entropy", EXACT if "calibration" in fitted else None)]
    fitted_on.append(own.pop("entropy", None))
    named = fitted | own | given
    remote = named.get("base_url") is not None
    model = named.get("model", ONLY_MODEL if remote else DEFAULT_MODEL)
    if fitted.get("model", model) != model:
        raise InputError(f"the profile was made for {fitted['model']}, not for {model}")
    shipped = _shipped_profile(model)
    if remote:
        shipped.pop("calibration", None)
    settings = _from_layers({"model": model}, shipped, fitted, own, given)
    for entropy in fitted_on:
        if entropy not in (None, settings.remote.entropy):
            raise InputError(
                f"the profile was fitted on other entropy ({entropy}) than this run's "
                f"({settings.remote.entropy}): run gov calibrate with the same backend"
            )
    return settings


def read_preset(name: str) -> dict[str, Any]:
    if name not in (presets := _shipped("configs")):
        raise InputError(f"no preset {name!r}; presets: {', '.join(sorted(presets))}")
    return _read(presets[name])


def _shipped_profile(model: Any) -> dict[str, Any]:
    profiles = map(_read, _shipped("models").values())
    return next((profile for profile in profiles if profile["model"] == model), {})


def _shipped(kind: str) -> dict[str, Path]:
    """They lie inside an installed package, and beside the package in a clone."""
    package = Path(__file__).parent
    folder = package / kind if (package / kind).is_dir() else package.parent / kind
    return {file.stem: file for file in folder.glob("*.toml")}


def _read(source: Source) -> dict[str, Any]:
    if isinstance(source, str | Path):
        try:
            if Path(source).stat().st_size > _LARGEST_FILE:
                raise InputError(f"{source} is over the limit of 1 MB for settings")
            source = tomllib.loads(Path(source).read_text("utf-8-sig"))
        except OSError as error:
            raise InputError(f"cannot read {source}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise InputError(f"{source} is not UTF-8: save it as UTF-8") from error
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{source} is not valid TOML: {error}") from error
    values = dict(source or {})
    if (found := values.pop("format", PROFILE_FORMAT)) != PROFILE_FORMAT:
        raise InputError(f"this gov reads settings of format {PROFILE_FORMAT}, not {found!r}")
    values.pop("measured", None)  # a profile's account of how it was made
    return values


def _spelled_out(layer: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A limit on tokens holds for `decompose` too, unless the same layer gives it another."""
    if "max_tokens" in layer:
        yield "decompose", {"max_tokens": layer["max_tokens"]}
    yield from layer.items()


def _from_layers(*layers: Mapping[str, Any]) -> Settings:
    values: dict[str, Any] = {}
    for key, value in (item for layer in layers for item in _spelled_out(layer)):
        if key in _HOMES:
            values.setdefault(_HOMES[key], {})[key] = value
        elif key not in _KEYS:
            raise InputError(f"unknown setting {key!r}; known: {', '.join(_KEYS)}")
        elif isinstance(value, Mapping) and isinstance(values.get(key), Mapping):
            values[key] = {**values[key], **value}
        else:
            values[key] = value
    return Settings(**values)
