"""Frozen settings whose errors are one line that names the field and its range."""

import reprlib
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from gov.errors import InputError

LARGEST_INTEGER = 2**63 - 1  # NumPy, torch and itertools overflow beyond it


class _ShortRepr(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to print an integer of thousands of digits.
        return repr(x) if abs(x) < 10**40 else "a number of over 40 digits"


def shown(value: Any) -> str:
    """Return a repr that fits in an error message, however long or deep the value is."""
    short = _ShortRepr()
    short.maxstring = 60
    return f"{short.repr(value):.60}"


class Validated(BaseModel):
    model_config: ClassVar[ConfigDict] = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(_explain(type(self), error.errors()[0])) from None

    @field_validator("*", mode="before")
    @classmethod
    def _no_boolean_numbers(cls, value: Any, info: Any) -> Any:
        if isinstance(value, bool) and _bounds(cls, info.field_name):
            raise ValueError(f"{info.field_name} must be a number, not {value}")
        return value

    @field_validator("*")
    @classmethod
    def _no_huge_integers(cls, value: Any, info: Any) -> Any:
        largest = _bounds(cls, info.field_name).get("le", LARGEST_INTEGER)
        if isinstance(value, int) and abs(value) > largest:
            raise ValueError(f"{info.field_name} must be at most {largest}, not {shown(value)}")
        return value


def _bounds(model: type[BaseModel], name: str) -> dict[str, float]:
    rules = model.model_fields[name].metadata if name in model.model_fields else []
    return {k: getattr(rule, k) for rule in rules for k in ("ge", "gt", "le") if hasattr(rule, k)}


def _explain(model: type[BaseModel], error: Any) -> str:
    name = ".".join(map(str, error["loc"]))[:60]
    if error["type"] == "extra_forbidden":
        return f"unknown setting {name!r}; known here: {', '.join(model.model_fields)}"
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])[:300]
    if error["type"] == "missing":
        return f"{name} is missing"
    given = shown(error["input"])
    if not (bounds := _bounds(model, name)):
        return f"{name}: {error['msg']}, not {given}"
    kind = "a whole number" if "int" in str(model.model_fields[name].annotation) else "a number"
    if bounds.keys() == {"ge", "le"}:
        return f"{name} must be {kind} from {bounds['ge']} to {bounds['le']}, not {given}"
    words = {"ge": "of at least", "gt": "above", "le": "at most"}
    limits = " and ".join(f"{words[rule]} {bound}" for rule, bound in bounds.items())
    return f"{name} must be {kind} {limits}, not {given}"
