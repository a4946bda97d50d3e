"""The CUDA path against stock transformers, with no download.

These run on a GPU. test_cuda_host.py also runs them on the CPU, in Triton's interpreter, where a
graph is a plain call that may not do what a capture forbids.
"""

import itertools
import logging
import os
import random
from dataclasses import replace

import pytest
import torch
from test_engine import assert_like_stock, forked_requests, ids
from tiny import (
    ARCHITECTURES,
    VOCABULARY,
    run,
    save_embedder,
    save_entailment_model,
    tiny_model,
    trained_tokenizer,
)
from torch.utils._python_dispatch import TorchDispatchMode
from toy import bag_of_words

from gov import BreadthGovernor, InputError, Reasoner
from gov.backends.embedder import as_embedder, with_graphs
from gov.backends.local import entropy
from gov.backends.local.build import assemble
from gov.backends.local.cuda import check, graphs, memory, setup
from gov.backends.local.cuda.encoder import GraphEncoder
from gov.backends.local.options import EngineOptions
from gov.backends.local.source import open_source
from gov.backends.local.storage import SlotStorage
from gov.backends.protocol import Request
from gov.governors.selection import Siblings

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = torch.device("cpu" if INTERPRETED else "cuda:0")
HALF = torch.float16 if INTERPRETED else torch.bfloat16  # the interpreter gets bfloat16 wrong
STEPS = [f"{a} has {n} {b}" for a in ("Ann", "So Ann") for n in range(6) for b in ("figs", "left")]
TOKENIZER = trained_tokenizer(STEPS, VOCABULARY)
pytestmark = pytest.mark.skipif(
    not (INTERPRETED or torch.cuda.is_available()), reason="needs a CUDA GPU"
)
gpu_only = pytest.mark.skipif(INTERPRETED, reason="needs a CUDA GPU")


class Capturable(TorchDispatchMode):
    """Refuses what would copy between the host and a GPU."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        copies = ("item", "_local_scalar_dense", "is_nonzero", "nonzero", "equal", "lift_fresh")
        assert function.overloadpacket.__name__ not in copies, f"{function} in a capture"
        return function(*args, **kwargs or {})


@pytest.fixture(autouse=True)
def card(monkeypatch):
    def capture(works, device):
        works[-1]()
        with Capturable():
            works[-1]()
        return works

    if INTERPRETED:
        monkeypatch.setattr(graphs, "capture", capture)
        monkeypatch.setattr(memory, "free_bytes", lambda device: 2**33)
        monkeypatch.setattr(setup, "runs_triton", lambda device: True)
        monkeypatch.setattr(setup, "SIZES", (8,))
        monkeypatch.setattr(check, "_TRUNK", 12)
        monkeypatch.setattr("gov.backends.local.cuda.attention._PROGRAMS", 1)


def cuda_engine(model, **options):
    options = EngineOptions(**{"device": str(DEVICE), "pool_tokens": 2048, **options})
    source = open_source(model, TOKENIZER, options.device)
    return assemble(source, options, setup.set_up_cuda(source, options))


def graph_runner(model, sizes=(16,)):
    from gov.backends.local.cuda.runner import GraphRunner

    storage = SlotStorage(1024, model.dtype, DEVICE)
    return GraphRunner(model.to(DEVICE), storage, sizes, 64)


@torch.inference_mode()
def logit_error(runner, model, spans):
    stock = [model(torch.tensor([s.ids], device=DEVICE)).logits[0, -s.predictions :] for s in spans]
    return float((runner.logits(spans) - torch.cat(stock)).abs().max())


@pytest.mark.parametrize(
    ("heads", "kv_heads", "size", "dtype"),
    [(2, 2, 64, HALF), (7, 1, 128, HALF), (2, 1, 96, torch.float32), (1, 1, 256, HALF)],
)
def test_attention_matches_torch(heads, kv_heads, size, dtype, monkeypatch):
    if INTERPRETED:
        monkeypatch.setattr(check, "_TRUNK", 70)
        monkeypatch.setattr("gov.backends.local.cuda.attention._PROGRAMS", 3)
    config = tiny_model("llama").config
    config.num_attention_heads, config.num_key_value_heads, config.head_dim = heads, kv_heads, size
    check.check_attention(config, dtype, DEVICE)  # raises on a mismatch


@pytest.mark.parametrize("vocabulary", [7, 300, 5001] + [128256] * (not INTERPRETED))
def test_the_entropy_kernels_match_torch(vocabulary):
    from gov.backends.local.cuda.entropy import tabulate

    logits = torch.randn(5, vocabulary, generator=torch.Generator().manual_seed(0)) * 4
    logits[1, 3:] = -torch.inf
    logits[2] -= 50
    logits[3, -1], logits[4, 5] = 99, torch.nan
    logits = logits.to(DEVICE, HALF)  # which makes ties
    found, exact = tabulate(logits), entropy.tabulate(logits)
    top = found.shape[1] // 2
    assert torch.allclose(found[:4, : 1 + top], exact[:4, : 1 + top], atol=1e-4)
    chosen = found[:4, 1 + top :].long()
    assert torch.equal(logits[:4].gather(1, chosen), logits[:4].topk(top).values)
    assert torch.equal(chosen[:, 0], logits[:4].argmax(1))
    assert all(len(set(row)) == top for row in chosen.tolist())
    assert found[4, 0].isnan()
    assert 0 <= found[4, 1 + top :].min() <= found[4, 1 + top :].max() < vocabulary


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_the_padded_step_matches_stock_and_a_wrong_slot_does_not(kind):
    model = tiny_model(kind)
    for name, parameter in model.named_parameters():
        if "norm" in name:  # they start as ones, which would hide a mix-up
            parameter.data.uniform_(0.5, 1.5)
    runner = graph_runner(model)
    trunk, forks = check.forked_passes(VOCABULARY, 40, [12], 64)
    assert logit_error(runner, model, trunk) < 1e-3  # too long for the graph
    assert logit_error(runner, model, forks) < 1e-3
    forks[0].slots[forks[0].start - 1] = 9
    assert logit_error(runner, model, forks) > 1e-2


def test_long_rope_is_captured_within_its_reach():
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 16, "long_factor": [4.0] * 16}
    model = tiny_model("phi3", original_max_position_embeddings=32, rope_parameters=rope)
    engine = cuda_engine(model)
    assert engine.identity["path"] == "graphs"
    assert_like_stock(model, run(engine, [Request(ids(50, 0), 1), Request(ids(9, 1), 2)]), 1e-3)


def test_an_adapter_is_not_fused_away():
    model = tiny_model("llama")
    model.model.layers[0].mlp.down_proj.register_forward_hook(lambda _, inputs, out: out * 1.01)
    [spans] = check.forked_passes(VOCABULARY, 20, [], 64)
    assert logit_error(graph_runner(model), model, spans) < 1e-3


def test_decoding_matches_stock_and_leaves_the_callers_model_alone():
    model = tiny_model("llama")
    homes = [parameter.data_ptr() for parameter in model.parameters()]
    engine = cuda_engine(model, pool_tokens=48)  # too few for all: some wait
    assert engine.identity["path"] == "graphs"
    requests = [replace(request, max_tokens=2) for request in forked_requests()[-5:]]
    assert_like_stock(model, run(engine, requests if INTERPRETED else forked_requests()), 1e-3)
    assert [parameter.data_ptr() for parameter in model.parameters()] == homes


@pytest.mark.parametrize("kind", ["qwen3"] if INTERPRETED else ARCHITECTURES)
def test_half_precision_passes_the_check(kind):
    model = tiny_model(kind, initializer_range=0.1).to(HALF)
    assert cuda_engine(model).identity["path"] == "graphs"


def fail_to_compile(*_):
    raise RuntimeError("no compiler\nand more")


def stale_graphs(works, device):
    return [lambda result=result: result for result in [work() for work in works]]


@pytest.mark.parametrize(
    ("target", "fault", "cause"),
    [
        ("attention.TiledPass.read", fail_to_compile, "no compiler"),
        ("attention.TiledPass.read", lambda self, cache, q, *_: q * torch.nan, "off by nan"),
        ("attention.NO_WINDOW", 3, "attention is off"),
        ("graphs.capture", stale_graphs, "a pass of"),
        ("layer._normalise", lambda x, norm: x, "a pass of"),
    ],
)
def test_a_fault_gives_stock_results(target, fault, cause, monkeypatch, caplog):
    monkeypatch.setattr(f"gov.backends.local.cuda.{target}", fault)
    model = tiny_model("llama")
    with caplog.at_level(logging.WARNING):
        engine = cuda_engine(model)
    assert engine.identity["path"] == "stock"
    assert cause in caplog.text
    assert_like_stock(model, run(engine, forked_requests()[-2:]), 1e-3)


def test_a_card_without_triton_keeps_the_batch(monkeypatch):
    monkeypatch.setattr(setup, "runs_triton", lambda device: False)
    model = tiny_model("mistral")
    engine = cuda_engine(model)
    assert engine.identity["path"] == "flat"
    assert_like_stock(model, run(engine, forked_requests()[-4:]), 1e-3)


def test_a_pool_that_cannot_fit_is_one_line():
    with pytest.raises(InputError, match=r"^the model does not fit .* by \d+\.\d GB: .* free$"):
        cuda_engine(tiny_model("llama"), pool_tokens=10**9)


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_the_embedders_graph_is_used_only_if_it_gives_the_same_vectors(pooling, tmp_path):
    shape = {"hidden_size": 48, "num_hidden_layers": 1, "intermediate_size": 48}
    model = save_embedder(tmp_path, TOKENIZER, pooling, **shape)
    batches = [STEPS[:3], STEPS, STEPS * 2, ["a long one " * 30]]
    expected = [as_embedder(model)(texts) for texts in batches]
    embed = with_graphs(model.to(DEVICE))
    assert isinstance(embed, GraphEncoder) == (pooling == "mean")
    for found, vectors in zip([embed(texts) for texts in batches], expected, strict=True):
        assert found.device == DEVICE
        assert torch.allclose(found.cpu(), vectors, atol=1e-4)


@gpu_only
@pytest.mark.parametrize("strategy", ["topk", "cluster"])
def test_the_breadth_governor_keeps_the_same_survivors_as_on_the_cpu(strategy, tmp_path):
    model = save_embedder(tmp_path, TOKENIZER)  # in float32; by name, the CPU would use int8
    dice, governor = random.Random(0), BreadthGovernor(selection_strategy=strategy)
    nodes = [
        Siblings(dice.sample(STEPS, n), [dice.random() for _ in range(n)], STEPS[: n % 2])
        for n in range(1, 20)
    ]
    cpu, gpu = (
        [(chosen.kept, chosen.merged) for chosen in governor.select_many(nodes, embed)]
        for embed in (as_embedder(model), as_embedder(str(tmp_path), "cuda"))
    )
    assert gpu == cpu
    assert strategy == "topk" or any(merged for _, merged in gpu)


@gpu_only
def test_a_search_keeps_its_limits(tmp_path):
    engine = cuda_engine(tiny_model("llama", max_position_embeddings=2048).to(HALF))
    limits = {"max_tokens": 300, "draft_tokens": 20, "max_breadth": 3, "max_depth": 3}
    limits["entailment_model"] = save_entailment_model(tmp_path, TOKENIZER, num_hidden_layers=1)
    scale = {"knots": (0.01, 0.02, 0.03)}
    reasoner = Reasoner("tiny", backend=engine, embedder=bag_of_words, calibration=scale, **limits)
    for trace in reasoner.solve_many(STEPS[:8]):
        assert (trace.backend["path"], trace.status) == ("graphs", "unresolved")
        assert 0 < trace.usage.generated_tokens <= 300
        for node in trace.nodes:
            texts = [child.text for child in trace.children(node)]
            assert node.depth <= 3
            assert len(texts) <= 3
            assert all(a != b for a, b in itertools.combinations(texts, 2))
    assert engine.scheduler.pool.available == engine.scheduler.pool.capacity
