"""Seconds for questions asked one at a time, beside another commit of gov.

Each side runs in a process of its own, with its defaults and repair off. They take each question
by turns, so that a drifting machine slows both alike. Loading is not timed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from gov.data import load_problems
from gov.evaluation.attempts import is_right

ROOT = Path(__file__).parent.parent
WARM_UP = "A tank holds 90 litres. It loses 7% a day and gains 11 litres a week. When is it empty?"
# It uses the public interface alone, so that it runs on any commit.
WORKER = """
import json, sys, time
from gov import Reasoner
reasoner = Reasoner(repair=False)
for line in sys.stdin:
    started = time.perf_counter()
    trace = reasoner.solve(json.loads(line))
    usage = trace.usage.model_dump() | {"seconds": time.perf_counter() - started}
    print(json.dumps([trace.answer, trace.text, usage]), flush=True)
"""


def ask(worker, question):
    print(json.dumps(question), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def summary(problems, outcomes):
    seconds = [usage["seconds"] for *_, usage in outcomes]
    right = (is_right(p, *outcome[:2]) for p, outcome in zip(problems, outcomes, strict=True))
    return {
        "seconds": round(sum(seconds), 1),
        "median": round(statistics.median(seconds), 2),
        "worst": round(max(seconds), 2),
        "tokens": round(statistics.fmean(usage["generated_tokens"] for *_, usage in outcomes)),
        "right": sum(right),
        "governors": round(sum(u["governor_seconds"] for *_, u in outcomes) / sum(seconds), 4),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--limit", type=int, default=40)
    parser.add_argument("--against", metavar="COMMIT")
    args = parser.parse_args()

    problems = load_problems(args.data, skip=args.skip, limit=args.limit)
    with ExitStack() as stack:
        folders, workers = {"this": ROOT}, {}
        if args.against:
            folders[args.against] = folder = stack.enter_context(tempfile.TemporaryDirectory())
            archive = subprocess.check_output(["git", "archive", args.against], cwd=ROOT)
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for name, folder in folders.items():
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = subprocess.Popen([sys.executable, "-c", WORKER], cwd=folder, **pipes)
            workers[name] = stack.enter_context(process)
            ask(workers[name], WARM_UP)
        outcomes = [[ask(worker, p.question) for worker in workers.values()] for p in problems]
    for name, own in zip(workers, zip(*outcomes, strict=True), strict=True):
        print(json.dumps({name: summary(problems, own)}))


if __name__ == "__main__":
    main()
