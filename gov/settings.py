"""Every setting, and the layers that they come from: profile, then config, then the caller."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import rtoml
from pydantic import Field, field_validator

from gov.backends.local.options import EngineOptions
from gov.backends.remote.options import EXACT, ONLY_MODEL, RemoteOptions
from gov.backends.sampling import Sampling
from gov.errors import InputError, first_line
from gov.governors.breadth import BreadthGovernor
from gov.governors.budget import Budget
from gov.governors.depth import DepthGovernor
from gov.search.calibration import Calibration, Knots
from gov.search.prompt import Prompt
from gov.validated import Validated, shown

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
PROFILE_FORMAT = 1
_LARGEST_FILE = 2**20
_MOST_MARKS = 50_000  # each dot, bracket or brace can open a table, which takes 1 kB to parse
UNFITTED = Calibration().model_dump(include={"knots", "bias", "weights"})
Source = str | Path | Mapping[str, Any] | None


class SearchOptions(Validated):
    confidence: float = Field(default=0.85, gt=0, le=1)  # a leading answer this likely ends it
    draft_tokens: int = Field(default=512, ge=1)
    repair: bool = False
    answer_pattern: str | None = Field(default=None, max_length=10_000)

    @field_validator("answer_pattern")
    @classmethod
    def _one_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and re.compile(pattern).groups != 1:
                raise ValueError("answer_pattern must have exactly one group, the answer")
        except (re.error, RecursionError, OverflowError) as error:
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
    model: str = Field(default=DEFAULT_MODEL, min_length=1, max_length=4096)
    tokenizer: str | None = Field(default=None, min_length=1)  # if not the model's own
    seed: int = Field(default=0, ge=-(2**128), le=2**128)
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
        """Return the settings under the keys that a config file uses."""
        values = self.model_dump(exclude={"breadth": {"embedder"}})
        for name in _SECTIONS:
            values |= values.pop(name)
        embedder = self.breadth.embedder
        return values | {"embedder": embedder if isinstance(embedder, str) else "custom"}

    def changed(self, **values: Any) -> "Settings":
        """Return a copy with `values`, which are named as in a config file.

        Knots and weights are left behind when what they were fitted for changes, unless `values`
        gives new ones. `gov.scale.with_scale` then measures the missing knots.
        """
        own = self.flat() | {"embedder": self.breadth.embedder}
        new = _from_layers(own, values)
        if (new.model, new.remote.entropy) != (self.model, self.remote.entropy):
            own["decompose"]["knots"] = None
        elif _conditions(new) == _conditions(self):
            return new
        return _from_layers(own, {"calibration": UNFITTED}, values)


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
    if isinstance(config, str) and not (os.path.isfile(config) or Path(config).suffix):  # noqa: PTH113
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
        raise InputError(f"the profile was made for {fitted['model']!s:.200}, not for {model}")
    shipped = _shipped_profile(model)
    if remote:
        shipped.pop("calibration", None)
    layers = {"shipped": {"model": model} | shipped, "profile": fitted, "config": own}
    settings = _without_stale_calibrations(layers, given)
    for entropy in fitted_on:
        if entropy not in (None, settings.remote.entropy):
            raise InputError(
                f"the profile was fitted on other entropy ({entropy!s:.60}) than this run's "
                f"({settings.remote.entropy}): run gov calibrate with the same backend"
            )
    return settings


def _conditions(settings: Settings) -> dict[str, Any]:
    """Return what a calibration's knots and weights depend on, besides the kind of entropy.

    Sampling is not among them: knots come from greedy drafts, and signals from the raw logits.
    """
    return {
        "model": settings.model,
        "tokenizer": settings.tokenizer or settings.model,
        "prompt": settings.prompt,
        "estimator": settings.calibration.estimator,
    }


def _without_stale_calibrations(
    layers: Mapping[str, Mapping[str, Any]], given: Mapping[str, Any]
) -> Settings:
    """Merge the layers, leaving out each calibration whose conditions a later layer changed.

    Raises InputError if the user named that calibration and did not replace it.
    """
    stack = [*layers.values(), given]
    wanted = _conditions(_from_layers(*stack))
    for at, (role, layer) in enumerate(layers.items()):
        if not (table := _calibration_table(layer)):
            continue
        keys = {*wanted, "calibration"}
        below = ({key: each[key] for key in keys & each.keys()} for each in stack[: at + 1])
        fitted_for = _conditions(_from_layers(*below))
        # A config is trusted on what it does not state. A profile that names no prompt or
        # estimator was fitted for the model's usual ones.
        implied = {"shipped": wanted, "profile": ("prompt", "estimator"), "config": ()}[role]
        stated = {*implied, *layer, *table}
        if other := [
            name for name in wanted if name in stated and wanted[name] != fitted_for[name]
        ]:
            replaced = {key for later in stack[at + 1 :] for key in _calibration_table(later)}
            if role != "shipped" and any(table.get(key) for key in {"knots", "weights"} - replaced):
                raise InputError(
                    f"the {role}'s calibration was fitted for another {other[0]}: "
                    f"keep its {other[0]}, or run gov calibrate with the new one"
                )
            stack[at] = {**layer, "calibration": table | UNFITTED}
    return _from_layers(*stack)


def _calibration_table(layer: Mapping[str, Any]) -> dict[str, Any]:
    table = layer.get("calibration")
    return dict(table) if isinstance(table, Mapping | Calibration) else {}


def read_preset(name: str) -> dict[str, Any]:
    if name not in (presets := _shipped("configs")):
        raise InputError(f"no preset {shown(name)}; presets: {', '.join(sorted(presets))}")
    return _read(presets[name])


def _shipped_profile(model: Any) -> dict[str, Any]:
    profiles = map(_read, _shipped("models").values())
    return next((profile for profile in profiles if profile["model"] == model), {})


def _shipped(kind: str) -> dict[str, Path]:
    """They lie inside an installed package, and beside the package in a clone."""
    package = Path(__file__).parent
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


def _read(source: Source) -> dict[str, Any]:
    values = read_toml(source) if isinstance(source, str | Path) else dict(source or {})
    if (found := values.pop("format", PROFILE_FORMAT)) != PROFILE_FORMAT:
        raise InputError(f"this gov reads settings of format {PROFILE_FORMAT}, not {shown(found)}")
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
            raise InputError(f"unknown setting {shown(key)}; known: {', '.join(_KEYS)}")
        elif isinstance(value, Mapping) and isinstance(values.get(key), Mapping):
            values[key] = {**values[key], **value}
        else:
            values[key] = value
    return Settings(**values)
