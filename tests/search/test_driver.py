"""One Reasoner's calls share its driver."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from toy import Toy, toy_reasoner

from gov import InputError

QUESTIONS = ["ab", "cc", "abcab", "ba"]


def outcome(trace):
    return trace.text, trace.nodes, trace.usage.generated_tokens


def one_by_one():
    return [outcome(toy_reasoner(draw_ahead=False).solve(question)) for question in QUESTIONS]


def test_streams_can_be_read_by_turns_from_asyncio_tasks():
    reasoner, order = toy_reasoner(draw_ahead=False), []

    async def read(question):
        for event in reasoner.stream(question):
            order.append(question)
            last = event
            await asyncio.sleep(0)
        return outcome(last.trace)

    async def read_all():
        return await asyncio.gather(*map(read, QUESTIONS))

    assert asyncio.run(read_all()) == one_by_one()
    assert order[:4] == QUESTIONS


def test_threads_get_their_own_results():
    with ThreadPoolExecutor(4) as threads:
        traces = threads.map(toy_reasoner(draw_ahead=False).solve, QUESTIONS)
        assert list(map(outcome, traces)) == one_by_one()


def test_closing_one_stream_leaves_the_other_running():
    reasoner = toy_reasoner(draw_ahead=False)
    closed, kept = reasoner.stream("cc"), reasoner.stream("ab")
    next(closed), next(kept)
    closed.close()
    assert outcome([*kept][-1].trace) == one_by_one()[0]
    assert not reasoner.backend.live


def test_a_call_from_inside_a_search_is_refused():
    reasoner = toy_reasoner(value=lambda question, reply: reasoner.solve("cc"))
    with pytest.raises(InputError, match="from inside one of its own searches"):
        reasoner.solve("ab")
    assert not reasoner.driver.running


def test_a_pass_that_raises_ends_its_searches_and_the_reasoner_stays_usable():
    reasoner = toy_reasoner(backend := Toy(), draw_ahead=False)
    next(other := reasoner.stream("cc"))
    backend.step = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        reasoner.solve("ab")
    del backend.step
    with pytest.raises(ZeroDivisionError):
        list(other)
    assert outcome(reasoner.solve("ab")) == one_by_one()[0]
