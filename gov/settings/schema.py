"""Every setting, with its default and its range."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field, field_validator

from gov.backends.local.options import EngineOptions
from gov.backends.remote.options import RemoteOptions
from gov.backends.sampling import Sampling
from gov.errors import InputError
from gov.governors.breadth import BreadthGovernor
from gov.governors.budget import Budget
from gov.governors.depth import DepthGovernor
from gov.kinds.number import SIGNALS, Number
from gov.kinds.prompt import Prompt
from gov.search.calibration import Calibration, Knots
from gov.util.validated import Validated, shown

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
UNFITTED = Calibration().model_dump(include={"knots", "bias", "weights"})


class SearchOptions(Validated):
    confidence: float = Field(default=0.85, gt=0, le=1)  # a leading answer this likely ends it
    draft_tokens: int = Field(default=512, ge=1)
    draw_ahead: bool = True  # generate samples before they are needed, while rows are cheap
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
    prompt: Prompt = Number.prompt
    calibration: Calibration = Calibration()
    decompose: DecomposeOptions = DecomposeOptions()

    @field_validator("calibration")
    @classmethod
    def _known_signals(cls, calibration: Calibration) -> Calibration:
        if unknown := calibration.weights.keys() - set(SIGNALS):
            raise ValueError(f"unknown weight {min(unknown)!r}; known: {', '.join(SIGNALS)}")
        return calibration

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
        gives new ones. `gov.tasks.scale.with_scale` then measures the missing knots.
        """
        own = self.flat() | {"embedder": self.breadth.embedder}
        new = from_layers(own, values)
        if (new.model, new.remote.entropy) != (self.model, self.remote.entropy):
            own["decompose"]["knots"] = None
        elif conditions(new) == conditions(self):
            return new
        return from_layers(own, {"calibration": UNFITTED}, values)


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


def conditions(settings: Settings) -> dict[str, Any]:
    """Return what a calibration's knots and weights depend on, besides the kind of entropy.

    Sampling is not among them: knots come from greedy drafts, and signals from the raw logits.
    """
    return {
        "model": settings.model,
        "tokenizer": settings.tokenizer or settings.model,
        "prompt": settings.prompt,
        "estimator": settings.calibration.estimator,
    }


def _spelled_out(layer: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield a layer's items. Its `max_tokens` also holds for `decompose`, unless that has one."""
    if "max_tokens" in layer:
        yield "decompose", {"max_tokens": layer["max_tokens"]}
    yield from layer.items()


def from_layers(*layers: Mapping[str, Any]) -> Settings:
    """Return the settings that `layers` give, each overriding those before it key by key."""
    values: dict[str, Any] = {"prompt": Number.prompt.model_dump()}
    for key, value in (item for layer in layers for item in _spelled_out(layer)):
        if isinstance(value, Prompt):  # what it leaves unset stays the default's
            value = Number.prompt.model_dump() | value.model_dump(exclude_unset=True)
        if key in _HOMES:
            values.setdefault(_HOMES[key], {})[key] = value
        elif key not in _KEYS:
            raise InputError(f"unknown setting {shown(key)}; known: {', '.join(_KEYS)}")
        elif isinstance(value, Mapping) and isinstance(values.get(key), Mapping):
            values[key] = {**values[key], **value}
        else:
            values[key] = value
    return Settings(**values)
