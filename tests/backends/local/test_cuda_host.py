"""The CUDA path's host side, and its kernels in Triton's interpreter."""

import os
import random
import subprocess
import sys
from array import array

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from paths import TESTS
from tiny import tiny_model
from toy import bag_of_words

from gov import BreadthGovernor, InputError
from gov.backends.local.cuda import memory
from gov.backends.local.cuda.tiles import Layout, lay_out
from gov.backends.local.scheduler import Span
from gov.backends.local.source import Source
from gov.governors.selection import Siblings


def span(slots, start, predictions=1):
    return Span(array("i", [100 + slot for slot in slots]), array("i", slots), start, predictions)


@st.composite
def spans(draw):
    slots = draw(st.lists(st.integers(0, 2), min_size=1, max_size=12))
    start = draw(st.integers(0, len(slots) - 1))
    return span(slots, start, draw(st.integers(0, len(slots) - start)))


@given(st.lists(spans(), min_size=1, max_size=8), st.integers(1, 9))
def test_each_token_sees_its_own_slots_once_and_padding_sees_none(batch, tile):
    tokens = [(s, at) for s in batch for at in range(s.start, len(s.slots))]
    size = len(tokens) + 3
    layout = Layout.of(lay_out(batch, size, tile, 77), size)
    for token in range(size):
        begin, end = layout.tiles.reshape(-1, 2)[token // tile]
        keys = layout.keys.reshape(-1, 4)[begin:end].tolist()
        seen = sorted((at, slot) for slot, at, first, last in keys if first <= token <= last)
        if token >= len(tokens):
            assert (seen, layout.own[token]) == ([], 77)
            continue
        s, at = tokens[token]
        assert seen == list(enumerate(s.slots[: at + 1]))
        assert [part[token] for part in layout[:3]] == [s.ids[at], at, s.slots[at]]
    kept = [n for n, (s, at) in enumerate(tokens) if at >= len(s.slots) - s.predictions]
    assert layout.kept[: len(kept)].tolist() == kept


@given(spans(), st.integers(1, 12))
def test_guessed_tokens_are_laid_out_like_a_rows_own(whole, cut):
    guessed = whole._replace(
        slots=whole.slots[:cut], guessed_ids=whole.ids[cut:], guessed_slots=whole.slots[cut:]
    )
    assert lay_out([guessed], 16, 4, 77).tolist() == lay_out([whole], 16, 4, 77).tolist()


def test_a_prefix_is_listed_once_for_a_tile_and_a_long_span_once_in_all():
    forks = [span([*range(300), 1000 + n], 300) for n in range(64)]
    assert len(Layout.of(lay_out(forks, 64, 64, 0), 64).keys) == 4 * (300 + 64)
    assert len(Layout.of(lay_out([span(range(5000), 4000)], 1000, 8, 0), 1000).keys) == 4 * 5000


@pytest.fixture
def fit(monkeypatch):
    with torch.device("meta"):
        shape = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32}
        shape |= {"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256}
        source = Source(tiny_model("mistral", **shape), None, "8b", "", torch.device("cuda:0"))

    def fit(free, slots=None):
        monkeypatch.setattr(memory, "free_bytes", lambda device: int(free * 1e9))
        return memory.fit(source, torch.bfloat16, 64, slots)

    return fit


def test_the_pool_follows_free_memory(fit):
    weights, slot = 16.06e9, 2**17
    assert 0.5 * (24e9 - weights) < fit(24) * slot < 0.8 * (24e9 - weights)
    assert fit(20) < fit(24) < fit(80) == 2**17
    assert fit(24, 4096) == 4096


def test_a_model_that_cannot_fit_says_by_how_much(fit):
    with pytest.raises(InputError, match=r"^8b does not fit on cuda:0 by 5\.9 GB: 12\.0 GB are"):
        fit(12)
    assert fit(12 + 6) >= memory.FEWEST_SLOTS
    with pytest.raises(InputError, match=r"by 4\.1 GB"):
        fit(12, slots=0)


@pytest.mark.parametrize("strategy", ["topk", "cluster"])
def test_nodes_selected_together_keep_what_they_keep_alone(strategy):
    dice = random.Random(0)
    steps = [f"{a} {b} is {n}" for a in "abc" for b in "xyz" for n in range(5)]
    nodes = [
        Siblings(dice.choices(steps, k=n), np.arange(n) % 7, steps[: n % 2], steps[9 : 9 + n % 3])
        for n in [0, *dice.choices(range(20), k=70), 600, 3]
    ]
    governor = BreadthGovernor(
        selection_strategy=strategy, similarity_cutoff=0.7, embedder=bag_of_words
    )
    for node, together in zip(nodes, governor.select_many(nodes), strict=True):
        [alone] = governor.select_many([node])
        assert (together.kept, together.merged) == (alone.kept, alone.merged)


def test_the_gpu_tests_pass_in_the_interpreter():
    if pytest.importorskip("triton").__version__.startswith("3.6."):
        pytest.skip("this Triton's interpreter fails with NumPy 2.4 or later")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        str(TESTS / "backends/local/test_cuda.py"),
    ]
    environment = os.environ | {"TRITON_INTERPRET": "1", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert " passed" in done.stdout


def test_the_cpu_path_runs_without_triton():
    program = """
import sys
sys.modules["triton"] = None  # so that importing it fails
from tiny import *
from gov.backends.protocol import Request
engine = build_engine(tiny_model("llama"), EngineOptions(device="cpu"), tokenizer=tokenizer())
assert run(engine, [Request((5, 6), 1)])[0].tokens
assert not [name for name in sys.modules if name.startswith("gov.backends.local.cuda")]
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=TESTS, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
