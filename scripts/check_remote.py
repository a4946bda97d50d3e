"""Checks the remote backend against an idle llama-server: token counts, budgets and entropy.

    llama-server -m MODEL.gguf --port 8080 -np 4 -c 4096 > server.log 2>&1 &
    python scripts/check_remote.py http://127.0.0.1:8080/v1 server.log

Counts are compared with the server's own log, and entropy with stock transformers in float32.
"""

import argparse
import itertools
import re
import threading
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from scipy.stats import spearmanr

from gov import Reasoner
from gov.backends.local.build import load_model
from gov.backends.remote.client import Client, ServerError
from gov.backends.sampling import TOP, head_entropy
from gov.data import load_problems
from gov.governors.budget import UNLIMITED
from gov.search.calibration import ESTIMATORS
from gov.search.driver import Driver, Job


def logged(log):
    """Tokens in the server's log, once the log has stopped growing."""
    text = None
    while text != (text := log.read_text(errors="replace")):
        time.sleep(3)
    return sum(map(int, re.findall(r"(?<!prompt) eval time =.*?/ +(\d+) tokens", text)))


def plain(reasoner, questions):
    return reasoner.solve_many(questions)


def retried(reasoner, questions):
    """Of every 20 calls, one loses its reply after the server's work and one is refused before."""
    calls, real = itertools.count(1), Client.call

    def flaky(*arguments):
        if (turn := next(calls) % 20) == 13:
            raise ServerError("refused", passing=True, unseen=False)
        reply = real(*arguments)
        if turn == 3:
            raise ServerError("lost", passing=True)
        return reply

    with patch.object(Client, "call", flaky):
        return reasoner.solve_many(questions)


def cancelled(reasoner, questions):
    cancel = threading.Event()

    def watch(progress):
        if progress.generated_tokens >= 12 * len(questions):
            cancel.set()

    return reasoner.solve_many(questions, cancel=cancel, on_progress=watch)


def check_counts(reasoner, questions, log):
    before = logged(log)
    for scenario in (plain, retried, cancelled):
        with patch.object(reasoner.backend, "submit", keeping(reasoner.backend.submit, made := [])):
            traces = scenario(reasoner, questions)
        spent, after = [trace.usage.generated_tokens for trace in traces], logged(log)
        print(
            f"{scenario.__name__}: counted {sum(spent)}, server's log {after - before}, "
            f"discarded {sum(generation.discarded for generation in made)}, "
            f"most for a problem {max(spent)} of {reasoner.settings.budget.max_tokens}, "
            f"failed {sum(trace.status == 'failed' for trace in traces)}"
        )
        before = after


def keeping(function, results):
    def kept(argument):
        results.append(function(argument))
        return results[-1]

    return kept


@torch.inference_mode()
def check_entropy(reasoner, questions):
    model, pairs, heads = load_model(reasoner.settings.model).float(), [], []
    samplers = [reasoner.context.sampler(question) for question in questions]
    jobs = [Job(sampler.generate(), UNLIMITED.ledger()) for sampler in samplers]
    list(Driver(reasoner.backend, reasoner.settings.breadth.select_many).run(jobs))
    for sampler, job in zip(samplers, jobs, strict=True):
        tokens = job.outcome().tokens
        ids = torch.tensor([[*sampler.prompt, *(token.id for token in tokens[:-1])]])
        rows = model(ids, logits_to_keep=len(tokens)).logits[0].log_softmax(-1)
        drawn = [(token, row) for token, row in zip(tokens, rows, strict=True) if token.source]
        exact = [
            token._replace(source=token.source._replace(entropy=float(-row.exp() @ row)))
            for token, row in drawn
        ]
        heads += [head_entropy(row.topk(TOP).values.numpy()) for _, row in drawn]
        pairs.append(([token for token, _ in drawn], exact))
    served, exact = ([t.entropy for pair in pairs for t in pair[side]] for side in (0, 1))
    compare("tokens", served, exact)
    compare("tokens, the tail rule alone", heads, exact)
    for name, estimate in ESTIMATORS.items():
        compare(
            f"drafts, {name}",
            *([estimate(pair[side], reasoner.context.kind) for pair in pairs] for side in (0, 1)),
        )


def compare(name, ours, exact):
    ours, exact = np.array(ours), np.array(exact)
    print(
        f"{len(ours)} {name}: mean {ours.mean():.3f} against {exact.mean():.3f} nats, "
        f"mean error {abs(ours - exact).mean():.3f}, Pearson {np.corrcoef(ours, exact)[0, 1]:.3f}, "
        f"Spearman {spearmanr(ours, exact).statistic:.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base_url")
    parser.add_argument("log", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--problems", type=int, default=20, help="for entropy")
    options = parser.parse_args()
    reasoner = Reasoner(
        options.model,
        base_url=options.base_url,
        concurrency=4,
        max_tokens=200,
        draft_tokens=80,
        calibration={"knots": (0.01, 0.02, 0.05)},  # every draft is uncertain, so trees grow
    )
    questions = [problem.question for problem in load_problems(None, limit=options.problems)]
    check_counts(reasoner, questions[:4], options.log)
    check_entropy(reasoner, questions)


if __name__ == "__main__":
    main()
