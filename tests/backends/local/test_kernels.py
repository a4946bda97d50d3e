"""The packed CPU layers against float32, in each instruction set that this processor has."""

import numpy as np
import pytest
import torch
from test_engine import logit_error
from tiny import SMALL, engine_for, tiny_model

from gov.backends import hub
from gov.backends.local.build import build_engine
from gov.backends.local.cpu.layer import can_fuse
from gov.backends.local.cpu.linear import PackedLinear, operand_types
from gov.backends.local.options import EngineOptions


@pytest.fixture(params=["ALL", "AVX2"])
def instructions(request, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", request.param)
    operand_types.cache_clear()
    yield
    operand_types.cache_clear()


def packed(layers, precision):
    if operand_types(precision) is None:
        pytest.skip("this processor has no int8 kernel")
    return PackedLinear(layers, precision)


@pytest.mark.usefixtures("instructions")
@pytest.mark.parametrize(("precision", "tolerance"), [("int8", 0.02), ("bfloat16", 0.005)])
@torch.inference_mode()
def test_products_hold_with_outliers_and_any_number_of_rows(precision, tolerance):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(1344, 128), torch.nn.Linear(1344, 70, bias=False)]
    ours = packed(layers, precision)
    for rows in (*range(1, 14), 17, 65):
        x = torch.randn(rows, 1344)
        x[:, 5] *= 60
        exact = torch.cat([layer(x) for layer in layers], 1)
        assert (ours(x) - exact).norm() / exact.norm() < tolerance


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_nan_stays_nan_and_zero_stays_zero(precision):
    x = torch.zeros(2, 64)
    x[0, 9] = torch.nan
    out = packed([torch.nn.Linear(64, 64, bias=False)], precision)(x).numpy()
    assert np.isnan(out[0]).all()
    assert not out[1].any()


@pytest.mark.parametrize(
    "kind", ["llama", "mistral", "qwen2", "qwen3", "gemma3_text", "phi3", "gpt2"]
)
def test_packed_models_stay_near_stock(kind):
    model = tiny_model(kind).bfloat16().float()
    assert logit_error(model, engine_for(model, precision="bfloat16")) < 0.5
    assert logit_error(model, engine_for(model, precision="bfloat16"), wrong_slot=True) > 0.5


def test_int8_is_chosen_only_for_the_revision_that_passed():
    options = EngineOptions(device="cpu", pool_tokens=64)
    chosen = [
        build_engine(SMALL, options, int8_revision=revision).identity["precision"]
        for revision in (None, "another", hub.locate(SMALL).name)
    ]
    assert chosen == ["bfloat16", "bfloat16", "int8" if operand_types("int8") else "bfloat16"]


@pytest.mark.parametrize("place", ["layers.0", "layers.1.mlp", "layers.0.mlp.down_proj"])
def test_a_hook_is_not_packed_away(place):
    model = tiny_model("llama").bfloat16().float()
    model.model.get_submodule(place).register_forward_hook(lambda _, inputs, out: -out)
    assert logit_error(model, engine_for(model, precision="bfloat16")) < 0.5


def test_a_model_that_once_gave_its_hidden_states_is_still_fused():
    model = tiny_model("llama")
    model(torch.tensor([[5]]), output_hidden_states=True)
    assert can_fuse(model)
