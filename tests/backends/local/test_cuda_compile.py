"""Every Triton kernel compiles ahead of time, with the arguments that real shapes give it."""

import pytest
import torch
from tiny import tiny_model

from gov.backends.local.storage import SlotStorage

triton = pytest.importorskip("triton")
SHARED_BYTES = 99 * 1024  # the least that a program gets on any card from sm_80 on


@pytest.fixture
def launches(monkeypatch):
    """Kernels and their arguments, recorded in place of running them."""
    found = {}

    def record(kernel, *args, grid, warmup, **options):
        found[kernel] = args, options

    monkeypatch.setattr(triton.JITFunction, "run", record)
    return found


def compile_for(architecture, kernel, args, options):
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import mangle_type

    given = dict(zip(kernel.arg_names, args, strict=False))
    constants = {name: options[name] for name in kernel.arg_names[len(args) :]}
    types = {name: mangle_type(value) for name, value in given.items()}
    aligned = {  # as at run time; it is what lets the compiler pipeline loads
        (index,): [["tt.divisibility", 16]]
        for index, (name, value) in enumerate(given.items())
        if torch.is_tensor(value) or name in ("head_stride", "count")
    }
    signature = types | dict.fromkeys(constants, "constexpr")
    return triton.compile(
        triton.compiler.ASTSource(kernel, signature, constants, aligned),
        GPUTarget("cuda", architecture, 32),
        {name: value for name, value in options.items() if name not in constants},
    )


def launch_a_layer(kind, dtype, **shape):
    from gov.backends.local.cuda.attention import TiledPass
    from gov.backends.local.cuda.layer import FusedLayer
    from gov.backends.local.cuda.tiles import Layout

    model = tiny_model(kind, num_hidden_layers=1, **shape).to(dtype)
    x, angles = torch.zeros(1, 8, 128, dtype=dtype), torch.zeros(1, 8, shape["head_dim"])
    layout = Layout.of(torch.zeros(64, dtype=torch.int32), 8)
    tiled = TiledPass(layout, SlotStorage(16, dtype, torch.device("cpu")))
    with torch.inference_mode():
        layer = FusedLayer(model.model.layers[0])
        layer(x, position_embeddings=[angles.to(dtype)] * 2, flat_pass=tiled)


@pytest.mark.parametrize("architecture", [80, 90])
def test_the_kernels_compile(architecture, launches):
    from gov.backends.local.cuda.entropy import tabulate

    heads = {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128}
    launch_a_layer("qwen3", torch.bfloat16, **heads)
    tabulate(torch.zeros(8, 128256, dtype=torch.bfloat16))
    assert len(launches) == 6
    for kernel, (args, options) in launches.items():
        compiled = compile_for(architecture, kernel, args, options)
        assert compiled.asm["cubin"]
        assert compiled.metadata.shared <= SHARED_BYTES
