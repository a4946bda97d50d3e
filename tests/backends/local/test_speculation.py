"""Guesses, what they cost, and the host's work in a pass."""

import math
import random
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from test_engine import assert_like_stock, forked_requests, ids
from tiny import engine_for, run, tiny_model

from gov.backends.local import speculator
from gov.backends.local.cost import PassCost
from gov.backends.protocol import Request
from gov.backends.sampling import Distribution, Sampling
from gov.errors import InputError


class Scripted:
    """A runner whose clock follows `cost`. The token after n tokens is likeliest `script[n]`."""

    def __init__(self, script, cost=lambda tokens: 1, chances=(0.99, 0.01)):
        self.script, self.cost, self.logprobs = script, cost, np.log(chances)
        self.clock, self.passes = 0, []

    def predict(self, spans):
        self.passes.append(sum(span.end - span.start for span in spans))
        self.clock += self.cost(self.passes[-1])
        ends = [span.end - back for span in spans for back in reversed(range(span.predictions))]
        return [Distribution(0.1, self.script[n] + np.arange(2), self.logprobs) for n in ends]


@pytest.fixture
def scripted(monkeypatch):
    def engine_on(runner, **options):
        model = tiny_model("llama", max_position_embeddings=2**16).bfloat16()
        engine = engine_for(model, **options)
        engine.flat, engine.tokenizer.end_ids = runner, frozenset()
        monkeypatch.setattr(speculator, "time", SimpleNamespace(perf_counter=lambda: runner.clock))
        return engine

    return engine_on


def phrases(length, words=40):
    """Text in which short runs of tokens come again, in no order."""
    dice = random.Random(0)
    runs = [dice.choices(range(3, 60), k=dice.randint(1, 5)) for _ in range(words)]
    return [token for _ in range(length) for token in dice.choice(runs)]


@pytest.mark.parametrize("rows", [1, 4])
@pytest.mark.parametrize(("knee", "most"), [(0.3, 1.05), (2, 1), (4, 0.85), (30, 0.7)])
def test_guessing_goes_only_as_far_as_it_pays_on_any_processor(scripted, knee, most, rows):
    clocks = []
    for speculate in (False, True):
        runner = Scripted(phrases(500), lambda tokens: math.hypot(knee, tokens))
        run(scripted(runner, speculate=speculate), [Request(ids(5, n), 400) for n in range(rows)])
        clocks.append(runner.clock)
    assert clocks[1] <= clocks[0] * (most if rows == 1 else max(most, 1.01))


def test_guessing_stops_where_guesses_fail(scripted):
    runner = Scripted(ids(900, 0), lambda tokens: math.hypot(4, tokens))
    run(scripted(runner), [Request(ids(5, 1), 800)])
    assert runner.clock <= 1.03 * 800 * runner.cost(1)


def test_a_sampled_row_is_guessed_from_a_sibling_and_its_own_seed(scripted):
    runner = Scripted(range(3, 400, 2), chances=(0.9, 0.1))
    engine, hot = scripted(runner), Sampling(temperature=1)
    run(engine, [Request((5, 6), 100, sampling=hot, seed=1)])
    before = len(runner.passes)
    run(engine, [Request((7, 8), 100, sampling=hot, seed=2)])
    assert before == 100
    assert len(runner.passes) - before < 45


def test_a_full_batch_is_not_filled_with_guesses(scripted):
    runner = Scripted(phrases(50), lambda tokens: math.hypot(12, tokens))
    run(scripted(runner), [Request((n,), 30) for n in range(64)])
    assert runner.passes == [64] * 30


@pytest.mark.parametrize(("knee", "learnt"), [(12, 12), (14, 12), (3, 3), (48, 48)])
def test_the_cost_is_learnt_through_noise_and_a_changing_load(knee, learnt):
    dice, cost, knees = random.Random(0), PassCost(12), set()
    for count in range(1000):
        tokens, load = dice.randint(1, 16), 1 + count // 40 % 2
        cost.observe(tokens, math.hypot(knee, tokens) * load * dice.lognormvariate(0, 0.1))
        knees.add(cost.knee if count > 300 or learnt == 12 else learnt)
    assert knees == {learnt}


@pytest.mark.parametrize("options", [{}, {"pool_tokens": 90}])
@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_neither_guesses_nor_the_batch_change_a_bit(precision, options):
    model = tiny_model("llama").bfloat16()
    requests = [*forked_requests(), *(Request(ids(9, n) * 4, 40) for n in range(3))]
    try:
        alone = engine_for(model, precision=precision, speculate=False, rows=1)
    except InputError:
        pytest.skip("this processor has no int8 kernel")
    engine = engine_for(model, precision=precision, **options)
    found = [g for at in range(0, len(requests), 9) for g in run(engine, requests[at : at + 9])]
    for ours, plain in zip(found, run(alone, requests), strict=True):
        assert [(t.id, t.logprob) for t in ours.tokens] == [(t.id, t.logprob) for t in plain.tokens]
    assert engine.computed_tokens > alone.computed_tokens
    assert engine.scheduler.pool.available == engine.scheduler.pool.capacity


@pytest.mark.parametrize("kind", ["llama", "mistral"])
def test_a_tree_of_guesses_matches_stock(kind):
    model = tiny_model(kind, vocab_size=12)
    engine = engine_for(model)
    engine.speculator, engine.tokenizer.end_ids = speculator.Speculator(64), frozenset()
    requests = [Request((3, 4, 5), 80, sampling=Sampling(), seed=n) for n in range(3)]
    assert_like_stock(model, run(engine, requests))
    assert engine.computed_tokens > 3 * 83


def test_scheduling_a_pass_copies_no_row(scripted):
    engine = scripted(Scripted(phrases(33_000)), pool_tokens=2**16)
    replies = [engine.submit(Request((*phrases(32_000)[:32_000], n), 500)) for n in range(3)]
    while min(reply.cost for reply in replies) < 20:
        engine.step()
    peaks = []
    for _ in range(9):
        tracemalloc.start()
        engine.step()
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        peaks.append(peak - kept)
    assert sorted(peaks)[4] < 32_000 * 4 / 2


def test_cheap_rows_follow_the_path_and_the_limit_on_rows():
    model = tiny_model("llama").bfloat16()
    assert engine_for(model).cheap_rows == engine_for(model, speculate=False).cheap_rows >= 4
    assert engine_for(model, rows=2).cheap_rows == 2
    assert engine_for(tiny_model("gemma2", head_dim=32)).cheap_rows == 1
