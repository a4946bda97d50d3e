"""Times the embedder, the entailment model and the breadth governor on a model's recorded steps.

Each node holds the first, second or third steps of a problem's replies: up to 30 steps a problem.
"""

import json
import time
from pathlib import Path

from gov import BreadthGovernor
from gov.backends.embedder import Embedder
from gov.backends.entailment import load_entailment
from gov.governors.selection import Siblings
from gov.kinds.number.claims import claim

REPLIES = Path(__file__).parent / "cuda_replies.jsonl"


def report(label, work, calls, count):
    started = time.perf_counter()
    for call in calls:
        work(call)
    print(f"{label}: {(time.perf_counter() - started) / count * 1000:.1f} ms")


def chunks(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


def nodes(problem, with_claims):
    replies = [reply[0].splitlines() for reply in problem["replies"]]
    for depth in range(3):
        texts = [steps[depth] for steps in replies if depth < len(steps)]
        above = [problem["question"], *replies[0][:depth]]
        claims = [*map(claim, texts + above)] if with_claims else None
        yield Siblings(texts, ancestors=above, claims=claims)


def main():
    problems = [json.loads(line) for line in REPLIES.read_text("utf-8").splitlines()]
    steps = [text for p in problems for node in nodes(p, False) for text in node.texts]
    print(f"{len(problems)} problems, {len(steps) / len(problems):.1f} steps a problem")
    governor, steps = BreadthGovernor(), list(dict.fromkeys(steps))
    encode = Embedder(governor.embedder, "auto").load()
    entail = load_entailment(governor.entailment_model, "auto")
    encode(steps[:9]), entail([("warm", "up")])
    for size in (4, 32):
        report(f"a text, in calls of {size}", encode, chunks(steps[:256], size), 256)
    for size in (1, 8):
        pairs = [*zip(steps[:64], steps[size:], strict=False)]
        report(f"a pair one way, in calls of {size}", entail, chunks(pairs, size), 64)
    for with_claims, size in ((True, 1), (True, 8), (False, 1), (False, 8)):
        embed = Embedder(governor.embedder, "auto")
        entail._known.clear()
        calls = chunks([node for p in problems for node in nodes(p, with_claims)], size)
        label = f"a problem, {'with' if with_claims else 'without'} claims, {size} nodes a call"
        report(label, lambda call, e=embed: governor.select_many(call, e), calls, len(problems))


if __name__ == "__main__":
    main()
