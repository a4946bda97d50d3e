"""Tiny seeded models of real architectures, and helpers that run an engine."""

import functools
import json

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedTokenizerFast,
)

from gov.backends.local.build import build_engine
from gov.backends.local.options import EngineOptions

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCABULARY = 300
_WINDOWED = {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]}
ARCHITECTURES = {
    "llama": {"attention_bias": True},
    "qwen2": {"use_sliding_window": True, **_WINDOWED},
    "qwen3": {"head_dim": 32},
    "mistral": {"sliding_window": 5},
    "gemma3_text": {"head_dim": 32, "query_pre_attn_scalar": 20, **_WINDOWED},
    "phi3": {"sliding_window": 5},
    "granite": {"logits_scaling": 2.0, "attention_multiplier": 0.3},
    "gpt2": {},
}


@functools.cache
def tokenizer():
    return AutoTokenizer.from_pretrained(SMALL)


def trained_tokenizer(texts, size):
    """Needs no download. Ids that the texts leave over, up to `size`, are made-up words."""
    core = Tokenizer(models.BPE())
    digits, bytewise = pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.pre_tokenizer = pre_tokenizers.Sequence([digits, bytewise])
    options = {"special_tokens": ["<pad>", "<s>", "</s>"], "initial_alphabet": bytewise.alphabet()}
    core.train_from_iterator(
        texts, trainers.BpeTrainer(vocab_size=size, show_progress=False, **options)
    )
    learnt = json.loads(core.to_str())["model"]
    words = learnt["vocab"] | {f"w{n}": n for n in range(len(learnt["vocab"]), size)}
    core.model = models.BPE(words, list(map(tuple, learnt["merges"])))
    core.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="</s>")


def save_entailment_model(folder, tokenizer, **shape):
    """A seeded random entailment model, in DeBERTa-v3-xsmall's shape unless `shape` differs."""
    xsmall = {"hidden_size": 384, "num_hidden_layers": 12, "num_attention_heads": 6}
    xsmall |= {"intermediate_size": 1536, "vocab_size": len(tokenizer)}
    xsmall |= {"relative_attention": True, "position_buckets": 256, "share_att_key": True}
    xsmall |= {"pos_att_type": ["p2c", "c2p"], "id2label": {0: "neutral", 1: "entailment"}}
    torch.manual_seed(0)
    config = AutoConfig.for_model("deberta-v2", **xsmall | shape)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def save_embedder(folder, tokenizer, pooling="mean", **shape):
    """A seeded random sentence-transformers model, in MiniLM's shape unless `shape` differs."""
    from sentence_transformers import SentenceTransformer

    minilm = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12}
    minilm |= {"intermediate_size": 1536, "vocab_size": len(tokenizer)}
    torch.manual_seed(0)
    config = AutoConfig.for_model("bert", **minilm | shape)
    AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    parts = {"Transformer": "", "Pooling": "pooling", "Normalize": "normalize"}
    modules = [
        {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for n, (kind, path) in enumerate(parts.items())
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "pooling").mkdir()
    rule = {"embedding_dimension": config.hidden_size, "pooling_mode": pooling}
    (folder / "pooling" / "config.json").write_text(json.dumps(rule))
    return SentenceTransformer(str(folder), device="cpu")


def tiny_model(kind, **changes):
    """Weights are large, because the usual tiny ones hide faults in attention."""
    shape = {"hidden_size": 128, "num_attention_heads": 4, "num_hidden_layers": 2}
    shape |= {"vocab_size": VOCABULARY, "max_position_embeddings": 256, "initializer_range": 0.2}
    shape |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    if kind != "gpt2":
        shape |= {"num_key_value_heads": 2, "intermediate_size": 192}
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **shape | ARCHITECTURES.get(kind, {}) | changes)
    model = AutoModelForCausalLM.from_config(config).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.data.normal_(std=0.2)
    return model


def engine_for(model, **options):
    options = {"device": "cpu", "pool_tokens": 2048, **options}
    return build_engine(model, EngineOptions(**options), tokenizer=tokenizer())


def run(backend, requests):
    generations = [backend.submit(request) for request in requests]
    while not all(generation.stop for generation in generations):
        backend.step()
    return generations
