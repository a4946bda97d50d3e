"""The parts of bench_cuda.py, which runs this file. Each prints its figures as lines of JSON."""

import copy
import itertools
import json
import math
import random
import statistics
import sys
import tempfile
import time
from array import array
from collections import Counter, defaultdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
import transformers
from tiny import run, save_embedder, save_entailment_model, trained_tokenizer

from gov import Reasoner
from gov.backends.local.build import build_engine, load_model
from gov.backends.local.options import EngineOptions
from gov.backends.local.storage import slot_bytes
from gov.backends.protocol import Request
from gov.backends.sampling import TOP, Distribution
from gov.governors.selection import Siblings
from gov.settings import load_settings

FIELDS = "hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads"
SHAPES = {  # SmolLM2-1.7B and Llama-3.1-8B: FIELDS, then the vocabulary and whether it is tied
    "1.7b": (2048, 8192, 24, 32, 32, 49152, True),
    "8b": (4096, 14336, 32, 32, 8, 128256, False),
    "tiny": (64, 64, 1, 2, 1, 1280, True),
}
PART, SHAPE = sys.argv[1:]
TINY, RANDOM = SHAPE == "tiny", SHAPE in SHAPES
DEVICE = "cpu" if TINY else "cuda"
PROMPT, NEW, ROWS = (40, 6, (1, 8)) if TINY else (300, 24, (1, 8, 64, 256))
RECORDING = Path(__file__).with_name("cuda_replies.jsonl").read_text().splitlines()
RECORDED = [json.loads(line) for line in RECORDING]


def report(**figures):
    print(json.dumps({"shape": SHAPE, **figures}), flush=True)


def now():
    if not TINY:
        torch.cuda.synchronize()
    return time.perf_counter()


def make_model():
    if not RANDOM:
        return load_model(SHAPE).to(DEVICE)
    names = [*FIELDS.split(), "vocab_size", "tie_word_embeddings"]
    shape = dict(zip(names, SHAPES[SHAPE], strict=True))
    config = transformers.LlamaConfig(max_position_embeddings=8192, **shape)
    torch.manual_seed(0)
    with torch.device(DEVICE):
        dtype = torch.float32 if TINY else torch.bfloat16
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def make_tokenizer(model):
    if not RANDOM:
        return transformers.AutoTokenizer.from_pretrained(SHAPE)
    texts = [text for line in RECORDED for text, *_ in line["replies"]]
    texts += [line["question"] for line in RECORDED]
    texts.append(str(load_settings(model=RECORDED[0]["model"]).prompt.model_dump()))
    return trained_tokenizer(texts, model.config.vocab_size)


def make_engine(model, tokenizer, **options):
    started = now()
    engine = build_engine(model, EngineOptions(device=DEVICE, **options), tokenizer=tokenizer)
    report(backend=dict(engine.identity), load_seconds=round(now() - started, 1))
    if not TINY and engine.identity["path"] != "graphs":
        sys.exit("the fast path did not run, so there is nothing to time")
    return engine


def prompts(shared, rows):
    return [(*shared, first) for first in random.sample(range(100, 1200), rows)]


def shared_prompt():
    return tuple(random.choices(range(100, 1200), k=PROMPT))


def bandwidth():
    """Bytes a second, read and written, of a copy far larger than any cache."""
    source = torch.rand(2**20 if TINY else 2**28, device=DEVICE)
    target, seconds = torch.empty_like(source), []
    for _ in range(5):
        started = now()
        for _ in range(10):
            target.copy_(source)
        seconds.append(now() - started)
    return 20 * source.nbytes / min(seconds)


def bench_gov():
    model, speed = make_model(), bandwidth()
    report(
        card="CPU" if TINY else torch.cuda.get_device_name(),
        weights="random" if RANDOM else "real",
        versions={"torch": torch.__version__, "transformers": transformers.__version__},
        terabytes_a_second=round(speed / 1e12, 3),
    )
    engine = make_engine(model, make_tokenizer(model), rows=max(ROWS), speculate=False)
    engine.tokenizer.end_ids, predict, passes = frozenset(), engine.flat.predict, []

    def timed(spans):  # it ends in a copy to the host, which waits for the GPU
        started, found = time.perf_counter(), predict(spans)
        passes.append(time.perf_counter() - started)
        return found

    engine.flat.predict, shared = timed, shared_prompt()
    table = model.get_input_embeddings().weight  # looked up, not read, unless it is the head too
    weights = sum(p.nbytes for p in model.parameters())
    weights -= table.nbytes * (table is not model.get_output_embeddings().weight)
    for rows in ROWS:
        steps = []
        for _ in range(4):
            engine.forget()
            run(engine, [Request(shared, 1)])
            started, passes[:] = now(), []
            run(engine, [Request(prompt, NEW) for prompt in prompts(shared, rows)])
            steps.append((now() - started) / NEW)
        cache = (PROMPT + rows * (NEW + 1) / 2) * slot_bytes(model.config, model.dtype)
        step = statistics.median(steps[1:])
        times = {
            "step": step,
            "pass": statistics.median(passes),
            "bound": (weights + cache) / speed,
        }
        report(rows=rows, gov=rows / step, **{f"{k}_ms": 1e3 * v for k, v in times.items()})


class Clock(transformers.StoppingCriteria):
    def __init__(self):
        self.times = []

    def __call__(self, input_ids, scores, **_):
        self.times.append(now())
        return torch.zeros(len(input_ids), dtype=torch.bool, device=input_ids.device)


@torch.no_grad()
def bench_peers():
    """Only decoding is timed, from when every row has its first token, and without entropy."""
    model, shared = make_model(), shared_prompt()
    prefix = model(torch.tensor([shared], device=DEVICE), logits_to_keep=1).past_key_values
    for rows in ROWS:
        rates = []
        for _ in range(2):  # the first meets each shape for the first time
            cache, clock = copy.deepcopy(prefix), Clock()
            cache.batch_repeat_interleave(rows)
            ids = torch.tensor(prompts(shared, rows), device=DEVICE)
            options = {"min_new_tokens": NEW, "max_new_tokens": NEW, "stopping_criteria": [clock]}
            options |= {"attention_mask": ids >= 0, "do_sample": False, "pad_token_id": 0}
            model.generate(ids, past_key_values=cache, **options)
            rates.append(rows / statistics.median(np.diff(clock.times)))
        report(rows=rows, generate=max(rates))
    del cache, prefix
    torch.cuda.empty_cache()
    if TINY and not find_spec("psutil"):
        print("continuous batching needs psutil on a CPU, so it is left out")
        return
    best = {}
    for use_graphs in (False,) if TINY else (False, True):
        bench_continuous(model, shared, use_graphs, best)


def bench_continuous(model, shared, use_graphs, best):
    """Small blocks let its rows share the prompt. `best` keeps each batch's best rate so far."""
    greedy = transformers.GenerationConfig(do_sample=False, eos_token_id=-1, max_new_tokens=NEW)
    sizes = {"block_size": 32, "num_blocks": 64 if TINY else 3072, "max_batch_tokens": 512}
    config = transformers.ContinuousBatchingConfig(use_cuda_graph=use_graphs, **sizes)
    options = {"continuous_batching_config": config, "warmup": False, "timeout": 5}
    with model.continuous_batching_context_manager(greedy, **options) as manager:
        for rows in ROWS:
            for _ in range(2):
                inputs = list(map(list, prompts(shared, rows)))
                manager.add_requests(inputs, max_new_tokens=NEW, record_timestamps=True)
                results = [manager.get_result(timeout=30) for _ in inputs]
                if not all(result and result.error is None for result in results):
                    raise RuntimeError("continuous batching gave no result")
                start = max(result.timestamps[0] for result in results)
                later = [t for result in results for t in result.timestamps if t > start]
                best[rows] = max(best.get(rows, 0), len(later) / (max(later) - start))
            attention = model.config._attn_implementation
            report(rows=rows, continuous=best[rows], graphs=use_graphs, attention=attention)


def head(counts, entropy):
    """A distribution over the tokens that the recorded replies went on with."""
    ids, weights = zip(*counts.most_common(TOP), strict=True)
    logprobs = np.full(TOP, -10, np.float32)  # as unlikely as a real tail, and all but never drawn
    logprobs[: len(ids)] = np.log(np.array(weights) / sum(weights))
    return Distribution(entropy, np.array([*ids, *[0] * (TOP - len(ids))], np.int32), logprobs)


def recorded_heads(prompt, replies, tokenizer, end):
    """What follows each prefix of the replies. They are cut into this tokenizer's tokens anew."""
    counts, entropies = defaultdict(Counter), {}
    for text, lengths, hundredths in replies:
        cut = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        ends, starts = [stop for _, stop in cut.offset_mapping], np.cumsum([0, *lengths[:-1]])
        nats = np.bincount(np.searchsorted(ends, starts, "right"), hundredths) / 100
        ids = array("i", prompt)
        for token, entropy in zip([*cut.input_ids, end], nats, strict=True):
            counts[key := hash(ids.tobytes())][token] += 1
            entropies[key] = float(entropy)
            ids.append(token)
    return {key: head(counts[key], entropies[key]) for key in counts}


def require_invariants(trace, reasoner):
    settings = reasoner.settings
    assert trace.status != "failed", trace.stop
    assert trace.usage.generated_tokens <= settings.budget.max_tokens
    for node in trace.nodes:
        texts = [child.text for child in trace.children(node)]
        assert node.depth <= settings.depth.max_depth
        assert len(texts) <= settings.breadth.max_breadth
        assert not texts or node.entropy > settings.depth.entropy_threshold
        pairs = [Siblings(pair) for pair in itertools.combinations(texts, 2)]
        assert all(len(s.kept) == 2 for s in settings.breadth.select_many(pairs, reasoner.embed))


def bench_search():
    """Every pass really runs; then its predictions give way to the recorded ones.

    Those depend only on the question and the reply so far, so they serve any order of requests.
    """
    model = make_model()
    tokenizer = make_tokenizer(model)
    engine, heads = make_engine(model, tokenizer), {}
    end, predict = min(engine.tokenizer.end_ids), engine.flat.predict
    ending = head(Counter([end]), 0.0)

    def replayed(spans):
        predict(spans)
        return [
            heads.get(
                hash((span.ids[: len(span.slots)] + span.guessed_ids)[: span.end - back].tobytes()),
                ending,
            )
            for span in spans
            for back in reversed(range(span.predictions))
        ]

    engine.flat.predict = replayed
    with tempfile.TemporaryDirectory() as folder:
        options = {"device": DEVICE, "repair": False}  # a repair would leave the recording
        if RANDOM:
            shape = {"num_hidden_layers": 1} if TINY else {}
            save_embedder(Path(folder), tokenizer, **shape)
            options["entailment_model"] = save_entailment_model(
                Path(folder, "nli"), tokenizer, **shape
            )
            options["embedder"] = folder
        reasoner = Reasoner(RECORDED[0]["model"], backend=engine, **options)
        reasoner.embed.load()  # while their folder exists
    questions = [line["question"] for line in RECORDED]
    for line in RECORDED:
        prompt = reasoner.context.sampler(line["question"]).prompt
        heads |= recorded_heads(prompt, line["replies"], tokenizer, end)
    reasoner.solve_many(questions[:2])
    engine.forget()
    started, traces = now(), reasoner.solve_many(questions[2:])
    seconds = now() - started
    report(
        search_seconds=round(seconds, 2),
        problems=len(traces),
        generated_tokens=sum(trace.usage.generated_tokens for trace in traces),
        governor_share=math.fsum(trace.usage.governor_seconds for trace in traces) / seconds,
        embedder=type(reasoner.embed.load()).__name__,
        stops=Counter(trace.stop for trace in traces),
        actions=sum((Counter(trace.actions()) for trace in traces), Counter()),
    )
    for trace in traces:
        require_invariants(trace, reasoner)
    report(invariants="kept")


if __name__ == "__main__":
    random.seed(0)
    transformers.logging.disable_progress_bar()
    {"gov": bench_gov, "peers": bench_peers, "search": bench_search}[PART]()
