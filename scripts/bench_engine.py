"""Tokens a second of gov's engine, and of its peers in the same run.

One 300-token prompt is shared by all rows. Each row then decodes 24 tokens of its own, entropy
included, with speculation off. Each figure is the median of `--repeats` runs. `draft` is one real
greedy reply at a time, with speculation on, from its first token to its last.
"""

import argparse
import copy
import gc
import json
import random
import resource
import statistics
import subprocess
import time

import torch

from gov.backends.local.build import load_model
from gov.backends.protocol import Request
from gov.data import load_problems
from gov.settings import DEFAULT_MODEL, load_settings
from gov.settings.loading import load_backend

PROMPT, NEW, ROWS, DRAFTS = 300, 24, (1, 8, 32, 64), 12


def random_ids(count):
    return tuple(random.sample(range(100, 20_000), count))


def rate(tokens, work, repeats):
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return round(tokens / statistics.median(seconds), 1)


def bench_gov(args):
    engine = load_backend(load_settings(model=args.model, device=args.device, speculate=False))
    engine.tokenizer.end_ids = frozenset()

    def run(prompts, count):
        generations = [engine.submit(Request(prompt, count)) for prompt in prompts]
        while not all(generation.stop for generation in generations):
            engine.step()

    def decode(rows):
        run([(*shared, first) for first in random_ids(rows)], NEW)

    shared = random_ids(PROMPT)
    run([shared], 1)
    decode(max(ROWS))
    return {
        "prefill": rate(PROMPT, lambda: run([random_ids(PROMPT)], 1), args.repeats),
        "decode": {str(n): rate(n * NEW, lambda n=n: decode(n), args.repeats) for n in ROWS},
        "backend": dict(engine.identity),
        "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
    }


def bench_drafts(args):
    settings = load_settings(model=args.model, device=args.device)
    engine, tokens, seconds = load_backend(settings), 0, 0.0
    for problem in load_problems(None, limit=DRAFTS):
        draft = engine.submit(
            Request(settings.prompt.encode(problem.question, engine.tokenizer), 256)
        )
        while not draft.tokens:
            engine.step()
        before, started = len(draft.tokens), time.perf_counter()
        while not draft.stop:
            engine.step()
        tokens += len(draft.tokens) - before
        seconds += time.perf_counter() - started
    return round(tokens / seconds, 1)


def bench_llama_cpp(args):
    program, weights = args.llama_cpp
    flags = f"-t {torch.get_num_threads()} -c 8192 -npp {PROMPT} -ntg {NEW} -pps -kvu -fa on"
    rows = ["-npl", ",".join(map(str, ROWS)), "--output-format", "jsonl"]
    command = [program, "-m", weights, *flags.split(), *rows]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    runs = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    return {
        "prefill": round(statistics.median(run["speed_pp"] for run in runs), 1),
        "decode": {str(run["pl"]): round(run["speed_tg"], 1) for run in runs},
    }


@torch.inference_mode()
def bench_transformers(args, new=6):
    """`generate` is handed the prompt's cache, so that it too computes the prompt only once."""
    model = load_model(args.model).to(args.device if args.device != "auto" else "cpu")
    shared = torch.tensor([random_ids(PROMPT)], device=model.device)
    output = model(shared, use_cache=True, logits_to_keep=1)
    prefill, decode = rate(PROMPT, lambda: model(shared, logits_to_keep=1), 1), {}
    for rows in ROWS:
        cache = copy.deepcopy(output.past_key_values)
        cache.batch_repeat_interleave(rows)
        firsts = torch.tensor(random_ids(rows), device=model.device)[:, None]
        ids = torch.cat([shared.expand(rows, -1), firsts], 1)
        options = {"min_new_tokens": new, "max_new_tokens": new, "attention_mask": ids >= 0}
        options |= {"input_ids": ids, "past_key_values": cache}
        decode[str(rows)] = rate(rows * new, lambda o=options: model.generate(**o), 1)
    return {"prefill": prefill, "decode": decode}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--transformers", action="store_true", help="also time its generate")
    parser.add_argument("--llama-cpp", nargs=2, metavar=("LLAMA_BATCHED_BENCH", "GGUF"))
    args = parser.parse_args()

    ours, peers = bench_gov(args), {}
    gc.collect()  # the first engine's memory
    ours["draft"] = bench_drafts(args)
    if args.llama_cpp:
        peers["llama.cpp"] = bench_llama_cpp(args)
    if args.transformers:
        peers["transformers"] = bench_transformers(args)
    if args.json:
        print(json.dumps({**ours, "peers": peers}))
        return
    print(f"{'':14}{'prefill':>9}", *(f"{n:>4} rows" for n in ROWS))
    for name, speeds in {"gov": ours, **peers}.items():
        print(f"{name:14}{speeds['prefill']:9}", *(f"{s:9}" for s in speeds["decode"].values()))
    print(f"gov: {ours['backend']['precision']}, peak memory {ours['peak_gb']} GB")
    print(f"gov on one real draft: {ours['draft']}")


if __name__ == "__main__":
    main()
