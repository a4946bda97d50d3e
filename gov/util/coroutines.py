"""Runs generators that yield a list of requests and are sent a list of results, one for one."""

from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


def together(coroutines: Iterable[Generator[Any, Any, T]]) -> Generator[Any, Any, list[T]]:
    """Return each coroutine's result. They run side by side, and their requests form one batch.

    They move in rounds, so what each is granted never depends on which request finished first.
    """
    live = dict(enumerate(coroutines))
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


def run(coroutine: Generator[Any, Any, T], answer: Callable[[Any], Any]) -> T:
    """Return a coroutine's result, calling `answer` on each batch of its requests."""
    replies = None
    while True:
        try:
            requests = coroutine.send(replies)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        replies = answer(requests)
