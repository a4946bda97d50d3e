"""A search is a coroutine: it yields what it needs, and the driver sends back the results."""

from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar

from gov.backends.protocol import Request
from gov.governors.selection import Siblings
from gov.util.coroutines import together

__all__ = ["Search", "T", "together"]

T = TypeVar("T")
# Requests are answered with Generations, and Siblings with Selections, one for one.
Search: TypeAlias = Generator[list[Request] | list[Siblings], list[Any], T]
