"""The methods that can be named, their settings, and the budgets that a sweep gives each."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gov.errors import InputError
from gov.evaluation.ablations import ABLATIONS
from gov.evaluation.game24 import RandomMoves
from gov.evaluation.tree_of_thoughts import TreeOfThoughts
from gov.evaluation.voting import AdaptiveConsistency, DeepConf, SelfConsistency
from gov.settings import Settings, read_preset
from gov.validated import Validated

GOVERNED = ("gov", *ABLATIONS, "decompose", "fixed-depth")
BASELINES: dict[str, type[Validated]] = {
    "cot": Validated,
    "sc": SelfConsistency,
    "asc": AdaptiveConsistency,
    "asc+": AdaptiveConsistency,  # with gov's repair, checks and values
    "deepconf": DeepConf,
    "tot": TreeOfThoughts,
    "direct": Validated,  # one attempt, with the prompt and the repair of `decompose`
    "random": RandomMoves,
}
VOTING = ("sc", "asc", "asc+", "deepconf")
DECOMPOSING = ("decompose", "fixed-depth", "direct")
_GOVERNED_KEYS = (
    "config",
    "confidence",
    "max_tokens",
    "max_nodes",
    "entropy_threshold",
    "max_depth",
    "max_breadth",
    "selection_strategy",
    "similarity_cutoff",
)
_ADAPTIVE = (
    "samples=2:confidence=0.8",
    "samples=4:confidence=0.8",
    "samples=8:confidence=0.8",
    "confidence=0.8",
    "confidence=0.9",
)
_SWEEPS = {
    "sc": tuple(f"samples={count}" for count in (1, 3, 4, 6, 12, 16)),
    "asc": _ADAPTIVE,
    "asc+": _ADAPTIVE,
    "deepconf": ("samples=4:warmup=2", "samples=8:warmup=3", "keep=0.9"),
    "tot": ("keep=1",),
    **dict.fromkeys(("gov", *ABLATIONS), ("config=fast", "config=thorough")),
}


@dataclass(frozen=True)
class Method:
    """Written `name` or `name:key=value:key=value`."""

    label: str

    @property
    def name(self) -> str:
        return self.label.partition(":")[0]

    @property
    def values(self) -> dict[str, Any]:
        pairs = (part.partition("=") for part in self.label.split(":")[1:])
        values = {key: _number_or_text(value) for key, _, value in pairs}
        return (read_preset(str(values.pop("config"))) if "config" in values else {}) | values

    @property
    def governed_twin(self) -> "Method":
        return Method("gov" + self.label.removeprefix(self.name))

    def check(self, settings: Settings) -> None:
        if self.name in BASELINES:
            BASELINES[self.name](**self.values)
        elif self.name not in GOVERNED:
            raise InputError(
                f"unknown method {self.name!r}; known: {', '.join([*GOVERNED, *BASELINES])}"
            )
        elif unknown := self.values.keys() - {*_GOVERNED_KEYS, "decompose"}:
            raise InputError(f"{self.name} takes {', '.join(_GOVERNED_KEYS)}; not {min(unknown)!r}")
        else:
            settings.changed(**self.values)


def parse_methods(labels: str | Iterable[str], sweep: bool, settings: Settings) -> list[Method]:
    methods = []
    for label in labels.split(",") if isinstance(labels, str) else labels:
        if label := label.strip().lower():
            budgets = _SWEEPS.get(label, ()) if sweep else ()
            methods += [Method(label), *(Method(f"{label}:{budget}") for budget in budgets)]
    for method in methods:
        method.check(settings)
    # The random gate takes its rate from the real one, which therefore runs before it.
    ordered = ([m.governed_twin, m] if m.name == "random-gate" else [m] for m in methods)
    return list(dict.fromkeys(method for pair in ordered for method in pair))


def _number_or_text(value: str) -> Any:
    with suppress(ValueError):
        return json.loads(value)
    return value
