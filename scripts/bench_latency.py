"""One question's decoding: with speculation against without, and beside a busy process.

Each embedded problem gets a greedy draft, and then `--samples` sampled replies in one batch. The
two sides take turns on each problem, from an empty pool, so that the machine's drift cancels.
Speculation is timed from the first token, and the busy machine with the prompt.
"""

import argparse
import subprocess
import sys
import time
from contextlib import contextmanager

from gov.backends.protocol import Request
from gov.data import load_problems
from gov.settings import DEFAULT_MODEL, load_settings
from gov.settings.loading import load_backend


def decode(engine, requests):
    """Return the seconds to the first token and after it, and the replies' texts."""
    started = time.perf_counter()
    replies = [engine.submit(request) for request in requests]
    while not replies[0].tokens:
        engine.step()
    first = time.perf_counter()
    while not all(reply.stop for reply in replies):
        engine.step()
    return first - started, time.perf_counter() - first, [reply.text for reply in replies]


@contextmanager
def without_speculation(engine):
    speculator, engine.speculator = engine.speculator, None
    yield
    engine.speculator = speculator


@contextmanager
def beside_a_busy_process(_engine):
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            yield
        finally:
            neighbour.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=["speculation", "busy"])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--problems", type=int, default=3)
    parser.add_argument("--samples", type=int, default=4)
    parser.add_argument("--tokens", type=int, default=96)
    args = parser.parse_args()

    settings = load_settings(model=args.model)
    engine, busy = load_backend(settings), args.test == "busy"
    other = beside_a_busy_process if busy else without_speculation

    def answer(prompt):
        engine.forget()
        samples = [
            Request(prompt, args.tokens, sampling=settings.sampling, seed=seed)
            for seed in range(args.samples)
        ]
        reading, draft, texts = decode(engine, [Request(prompt, args.tokens)])
        *seconds, more = decode(engine, samples)
        return draft + busy * reading, sum(seconds), texts + more

    decode(engine, [Request((5, 6), 2)])  # loads the kernels
    print(f"seconds by default / {other.__name__.replace('_', ' ')}")
    for problem in load_problems(None, limit=args.problems):
        prompt = settings.prompt.encode(problem.question, engine.tokenizer)
        ours = answer(prompt)
        with other(engine):
            theirs = answer(prompt)
        print(
            f"draft {ours[0]:.2f} / {theirs[0]:.2f}, samples {ours[1]:.2f} / {theirs[1]:.2f},",
            f"ratio {sum(theirs[:2]) / sum(ours[:2]):.2f}, same text: {ours[2] == theirs[2]}",
            flush=True,
        )


if __name__ == "__main__":
    main()
