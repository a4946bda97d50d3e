"""The engine against stock transformers."""

import random
from array import array

import pytest
import torch
from tiny import ARCHITECTURES, SMALL, VOCABULARY, engine_for, run, tiny_model

from gov.backends.local.build import load_model
from gov.backends.local.entropy import summarise
from gov.backends.local.scheduler import Span
from gov.backends.protocol import Request
from gov.backends.sampling import Sampling
from gov.errors import InputError


def ids(count, seed):
    return tuple(random.Random(seed).choices(range(3, VOCABULARY), k=count))


def forked_requests():
    shared, hot = ids(37, 0), Sampling(temperature=1.5)
    forks = [Request(shared + ids(n % 5, n), 6, sampling=hot, seed=n) for n in range(20)]
    return [*forks, Request(ids(3, 1), 9), Request(shared[:20], 4), Request(ids(1, 2), 3)]


@torch.inference_mode()
def logit_error(model, engine, wrong_slot=False):
    """A shared prompt, then forks of it batched with an unrelated row."""
    shared, other = ids(23, 0), ids(19, 1)
    spans = [Span(array("i", shared), array("i", range(23)), 0, 23)]
    logits = [engine.flat.logits(spans)]
    for n in range(6):
        slots = [*range(23 - n), *range(100 + 10 * n, 103 + 10 * n)]
        spans.append(Span(array("i", shared[: 23 - n] + ids(3, n)), array("i", slots), 23 - n, 3))
    spans.append(Span(array("i", other), array("i", range(200, 219)), 0, 19))
    if wrong_slot:
        spans[-2].slots[16] = 2
    logits.append(engine.flat.logits(spans[1:]))
    stock = [model(torch.tensor([span.ids])).logits[0, -span.predictions :] for span in spans]
    return (torch.cat(logits).cpu() - torch.cat(stock)).abs().max()


@torch.inference_mode()
def assert_like_stock(model, generations, tolerance=1e-4):
    for generation in generations:
        whole = [*generation.request.prompt, *(token.id for token in generation.tokens)]
        for at, token in enumerate(generation.tokens, len(generation.request.prompt)):
            logprobs = model(torch.tensor([whole[:at]])).logits[0, -1].float().log_softmax(-1)
            entropy = -(logprobs.exp() * logprobs).sum()
            assert token.entropy == pytest.approx(float(entropy), abs=tolerance)
            assert token.logprob == pytest.approx(float(logprobs[token.id]), abs=tolerance)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_logits_match_stock_and_a_wrong_slot_list_does_not(kind):
    model = tiny_model(kind)
    assert logit_error(model, engine_for(model)) < 1e-4
    assert logit_error(model, engine_for(model), wrong_slot=True) > 1e-2


@pytest.mark.parametrize("kind", ["llama", "mistral", "gpt2"])
def test_the_plain_attention_that_older_gpus_use_matches_stock(kind):
    model = tiny_model(kind, num_attention_heads=16)  # heads too narrow for the kernel
    assert logit_error(model, engine_for(model)) < 1e-4


def test_a_real_model_matches_stock():
    model = load_model(SMALL).float()
    assert logit_error(model, engine_for(model)) < 1e-4
    assert logit_error(model, engine_for(model), wrong_slot=True) > 1e-2


@pytest.mark.parametrize("kind", ["llama", "gemma3_text"])
def test_decoding_matches_stock(kind):
    model = tiny_model(kind)
    assert_like_stock(model, run(engine_for(model), forked_requests()))


@pytest.mark.parametrize("options", [{"rows": 1}, {"rows": 3}, {"pool_tokens": 48}])
def test_tokens_depend_neither_on_the_batch_nor_on_a_full_pool(options):
    model = tiny_model("llama")
    engine = engine_for(model, **options)
    together, apart = (run(e, forked_requests()) for e in (engine_for(model), engine))
    assert [[t.id for t in g.tokens] for g in apart] == [[t.id for t in g.tokens] for g in together]
    assert engine.scheduler.pool.available == engine.scheduler.pool.capacity


def test_rows_that_outgrow_the_pool_wait_and_finish():
    model = tiny_model("llama")
    engine = engine_for(model, pool_tokens=100)
    engine.tokenizer.end_ids = frozenset()
    assert_like_stock(model, run(engine, [Request(ids(4, n), 60) for n in range(4)]))


def test_no_prefix_is_computed_twice():
    engine = engine_for(tiny_model("llama"))
    first = run(engine, [Request(ids(40, 0), 5)] * 3)
    assert engine.computed_tokens == 44
    again = run(engine, [Request(ids(40, 0), 3, prefix=tuple(first[0].tokens[:2]))])
    assert engine.computed_tokens == 44
    assert [token.id for token in again[0].tokens] == [token.id for token in first[0].tokens]


def test_speculation_saves_passes_and_changes_no_token():
    model = load_model(SMALL)
    replies, passes = [], []
    for speculate in (False, True):
        engine = engine_for(model, speculate=speculate)
        text = "Repeat exactly: the quick brown fox jumps over the lazy dog near the river bank."
        reply = engine.submit(
            Request(engine.tokenizer.encode_chat([{"role": "user", "content": text}]), 16)
        )
        passes.append(1 + sum(1 for _ in iter(lambda e=engine: bool(e.step()), True)))
        replies.append(reply.text)
    assert replies[0] == replies[1]
    assert passes[1] < passes[0]


@pytest.mark.parametrize(
    ("kind", "changes"),
    [("lfm2", {"layer_types": ["conv", "full_attention"]}), ("gemma2", {"head_dim": 32})],
)
def test_other_architectures_run_on_stock_transformers(kind, changes):
    model = tiny_model(kind, **changes)
    engine = engine_for(model)
    assert engine.identity["path"] == "stock"
    assert_like_stock(model, run(engine, forked_requests()[-6:]))


def test_a_row_past_long_ropes_reach_does_not_corrupt_the_others():
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 16, "long_factor": [4.0] * 16}
    model = tiny_model("phi3", original_max_position_embeddings=32, rope_parameters=rope)
    requests = [Request(ids(50, 0), 3), Request(ids(50, 0)[:20], 3), Request(ids(9, 1), 3)]
    assert_like_stock(model, run(engine_for(model), requests))


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "int8"])
def test_the_callers_model_is_left_as_it_was(precision):
    model, prompt = tiny_model("llama").train(), torch.tensor([ids(9, 0)])
    before = model(prompt).logits
    try:
        run(engine_for(model, precision=precision), [Request(ids(5, 0), 3)])
    except InputError:
        pytest.skip("this processor has no int8 kernel")
    assert model.training
    assert torch.equal(model(prompt).logits, before)


def test_every_end_id_ends_a_reply():
    model = tiny_model("llama")
    third = run(engine_for(model), [Request(ids(5, 0), 3)])[0].tokens[-1].id
    model.generation_config.eos_token_id = [2, third]
    [reply] = run(engine_for(model), [Request(ids(5, 0), 50)])
    assert (reply.stop, reply.tokens[-1].id, reply.tokens[-1].text) == ("end", third, "")


def test_a_pass_that_breaks_off_leaves_nothing_half_written(monkeypatch):
    model = tiny_model("llama")
    engine = engine_for(model)
    with monkeypatch.context() as patch:
        patch.setattr(engine.flat, "logits", lambda spans: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(engine, [Request(ids(30, 0), 3)])
    assert_like_stock(model, run(engine, [Request(ids(30, 0), 3)]))


@pytest.mark.parametrize("vocabulary", [7, 1000, 4096])
def test_entropy_is_over_the_whole_vocabulary(vocabulary):
    logits = torch.randn(9, vocabulary, generator=torch.Generator().manual_seed(0)) * 4
    logits[:, 3] = -torch.inf
    for row, found in zip(logits, summarise(logits), strict=True):
        exact = torch.distributions.Categorical(logits=row).entropy()
        assert found.entropy == pytest.approx(float(exact), abs=1e-5)
        assert found.ids.tolist() == row.topk(min(20, vocabulary)).indices.tolist()
