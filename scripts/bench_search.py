"""Seconds that gov takes for a set of problems, beside self-consistency on llama-server.

Both get the same prompt, sampling and grader, batch up to 64 rows and cache prompts. Loading is
not timed. Latency is for the first few problems, each alone. Nothing is replayed.
"""

import argparse
import json
import resource
import socket
import statistics
import subprocess
import time
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import torch

from gov import Reasoner
from gov.answers import answer_of, equivalent
from gov.data import load_problems
from gov.evaluation.attempts import is_right
from gov.search.sampler import Draft
from gov.search.vote import Vote, tally

ROWS = 64


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def summary(problems, outcomes, seconds, latencies):
    marks = [
        is_right(p, answer, text) for p, (answer, text, _) in zip(problems, outcomes, strict=True)
    ]
    return {
        "accuracy": statistics.fmean(marks),
        "tokens_per_problem": statistics.fmean(tokens for *_, tokens in outcomes),
        "seconds": round(seconds, 1),
        "latencies": [round(latency, 1) for latency in latencies],
        "marks": "".join(str(int(mark)) for mark in marks),
    }


def bench_gov(reasoner, problems, args):
    questions, backend = [problem.question for problem in problems], reasoner.backend
    reasoner.solve("What is 12 * 12?")
    reasoner.embed(["warm"])
    latencies = [timed(lambda q=q: reasoner.solve(q))[1] for q in questions[: args.alone]]
    backend.forget()
    before = backend.computed_tokens
    traces, seconds = timed(lambda: reasoner.solve_many(questions))
    outcomes = [(trace.answer, trace.text, trace.usage.generated_tokens) for trace in traces]
    return summary(problems, outcomes, seconds, latencies) | {
        "computed_tokens_per_second": round((backend.computed_tokens - before) / seconds),
        "governor_share": sum(trace.usage.governor_seconds for trace in traces) / seconds,
        "depths": Counter(max(node.depth for node in trace.nodes) for trace in traces),
        "actions": sum((Counter(trace.actions()) for trace in traces), Counter()),
        "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
    }


def bench_llama_server(reasoner, problems, args):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program, weights = args.llama_server
    flags = f"--host 127.0.0.1 --port {port} -t {torch.get_num_threads()} -np {ROWS} -c 16384"
    flags += " -kvu -fa on --cache-ram 0"  # idle slots then keep the shared prompt
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def vote(problem):
        body = reasoner.settings.sampling.model_dump() | {
            "prompt": reasoner.context.sampler(problem.question).prompt,
            "n_predict": reasoner.settings.search.draft_tokens,
            "n_cmpl": args.samples,
            "cache_prompt": True,
            "samplers": ["top_k", "temperature"],
        }
        with direct.open(f"http://127.0.0.1:{port}/completion", json.dumps(body).encode()) as reply:
            replies = json.load(reply)
        whole = [reply["content"] for reply in replies if reply["stop_type"] == "eos"]
        tallies = tally((Vote(Draft(answer=answer_of(text))) for text in whole), equivalent)
        answer = tallies[0].answer if tallies else None
        return answer, answer, sum(reply["tokens_predicted"] for reply in replies)

    command = [program, "-m", weights, *flags.split()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not is_up(direct, port):
                time.sleep(0.5)
            latencies = [timed(lambda p=p: vote(p))[1] for p in problems[: args.alone]]
            with ThreadPoolExecutor(ROWS // args.samples + 1) as clients:
                outcomes, seconds = timed(lambda: list(clients.map(vote, problems)))
        finally:
            server.kill()
    return summary(problems, outcomes, seconds, latencies)


def is_up(opener, port):
    try:
        return opener.open(f"http://127.0.0.1:{port}/health").status == 200
    except urllib.error.URLError:
        return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--alone", type=int, default=3, help="problems to time one by one")
    parser.add_argument("--samples", type=int, default=12, choices=range(2, ROWS + 1), metavar="N")
    parser.add_argument("--llama-server", nargs=2, metavar=("LLAMA_SERVER", "GGUF"))
    args = parser.parse_args()

    problems, reasoner = load_problems(args.data, limit=args.limit), Reasoner(args.model)
    print(json.dumps({"gov": bench_gov(reasoner, problems, args)}), flush=True)
    if args.llama_server:
        print(json.dumps({"llama.cpp": bench_llama_server(reasoner, problems, args)}))


if __name__ == "__main__":
    main()
