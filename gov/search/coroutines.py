"""A search is a coroutine: it yields what it needs, and the driver sends back the results."""

from collections.abc import Generator, Iterable
from typing import Any, TypeAlias, TypeVar

from gov.backends.protocol import Request
from gov.governors.selection import Siblings

T = TypeVar("T")
# Requests are answered with Generations, and Siblings with Selections, one for one.
Search: TypeAlias = Generator[list[Request] | list[Siblings], list[Any], T]


def together(searches: Iterable[Search[T]]) -> Search[list[T]]:
    """Run searches side by side, so that their requests share forward passes.

    They move in rounds, so the tokens that each is granted never depend on which finished first.
    """
    live = dict(enumerate(searches))
    answers: dict[int, Any] = dict.fromkeys(live)
    results: dict[int, T] = {}
    while True:
        asked: dict[int, list[Any]] = {}
        for index, answer in answers.items():
            try:
                asked[index] = live[index].send(answer)
            except StopIteration as finished:
                results[index] = finished.value
        if not asked:
            return [results[index] for index in live]
        replies = iter((yield [need for needs in asked.values() for need in needs]))
        answers = {index: [next(replies) for _ in needs] for index, needs in asked.items()}
