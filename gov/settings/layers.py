"""Merges the layers that settings come from: the profile, then the config, then the caller."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gov.backends.remote.options import EXACT, ONLY_MODEL
from gov.errors import InputError
from gov.search.calibration import Calibration
from gov.settings.files import Source, read_layer, read_preset, shipped_profile
from gov.settings.schema import DEFAULT_MODEL, UNFITTED, Settings, conditions, from_layers


def load_settings(config: Source = None, profile: Source = None, **given: Any) -> Settings:
    """Return the merged settings. `config` may name a preset, and a `given` None is ignored."""
    given = {key: value for key, value in given.items() if value is not None}
    if isinstance(config, str) and not (os.path.isfile(config) or Path(config).suffix):  # noqa: PTH113
        config = read_preset(config)
    own, fitted = read_layer(config), read_layer(profile)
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
    shipped = shipped_profile(model)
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


def _without_stale_calibrations(
    layers: Mapping[str, Mapping[str, Any]], given: Mapping[str, Any]
) -> Settings:
    """Merge the layers, leaving out each calibration whose conditions a later layer changed.

    Raises InputError if the user named that calibration and did not replace it.
    """
    stack = [*layers.values(), given]
    wanted = conditions(from_layers(*stack))
    for at, (role, layer) in enumerate(layers.items()):
        if not (table := _calibration_table(layer)):
            continue
        keys = {*wanted, "calibration"}
        below = ({key: each[key] for key in keys & each.keys()} for each in stack[: at + 1])
        fitted_for = conditions(from_layers(*below))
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
    return from_layers(*stack)


def _calibration_table(layer: Mapping[str, Any]) -> dict[str, Any]:
    table = layer.get("calibration")
    return dict(table) if isinstance(table, Mapping | Calibration) else {}
