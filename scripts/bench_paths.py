"""Seconds and memory of each command and public function, on an input and on ten times that.

Every case runs in a process of its own, on Linux. Its set-up is not timed, and its memory is the
peak over what the set-up left. One of under 5 seconds gives the median of three processes. Name
cases to run only those.
"""

import csv
import ctypes
import gc
import io
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "A ferry carries 38 cars a trip and makes 7 trips. 12 cars are vans. How many are not?"
BARE = f"""
from transformers import AutoModelForCausalLM, AutoTokenizer
name = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)
chat = [{{"role": "user", "content": {QUESTION!r}}}]
prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
print(model.generate(**prompt, max_new_tokens=1)[0, -1], flush=True)
"""
COMMANDS = {
    "gov --help": ["-m", "gov", "--help"],
    "transformers, first token": ["-c", BARE],
    "gov solve, first token": ["-m", "gov", "solve", QUESTION, "--max-tokens", "1"],
}
CASES = {}
dice = random.Random(0)


def case(*sizes):
    return lambda prepare: CASES.setdefault(prepare.__name__, (prepare, sizes))


def step():
    a, b = dice.randrange(2, 60), dice.randrange(2, 60)
    thing = dice.choice(["cars", "boxes", "pages", "seats", "coins"])
    return f"{dice.choice(['So', 'Then', 'Now'])} there are {a} + {b} = {a + b} {thing}."


def problems(count):
    from gov.data import Problem

    return [Problem(str(n), f"{step()} Double it.", str(n)) for n in range(count)]


def reasoner_for(model=None, **settings):
    from gov import Reasoner

    reasoner = Reasoner(model, **settings)
    reasoner.solve("What is 2 + 2?")
    return reasoner


@case(600, 6000)
def prompt_tokens(size, _folder):
    reasoner = reasoner_for(max_tokens=1)
    text = " ".join(step() for _ in range(size))
    ids = reasoner.backend.tokenizer.encode_after((), text[: size * 3])[:size]
    return lambda: reasoner.solve("".join(token.text for token in ids))


@case(100, 1000)
def questions(size, _folder):
    reasoner = reasoner_for(max_tokens=24)
    return lambda: reasoner.solve_many([problem.question for problem in problems(size)])


@case(100, 1000)
def evaluated_problems(size, folder):
    from gov import evaluate

    reasoner = reasoner_for(SMALL, draft_tokens=24, max_tokens=24)
    evaluate(problems(2), reasoner=reasoner, out=folder / "warm")
    return lambda: evaluate(problems(size), reasoner=reasoner, out=folder / "run", replay=False)


@case(100, 1000)
def calibrated_problems(size, folder):
    from gov import calibrate

    reasoner, out = reasoner_for(SMALL, draft_tokens=24), folder / "profile.toml"
    os.environ["GOV_CACHE"] = str(folder)  # so that nothing is replayed
    return lambda: calibrate(problems(size), reasoner=reasoner, out=out, limit=None, samples=1)


@case(100, 1000)
def served_requests(size, _folder):
    from bench_server import run_clients

    from gov.server.options import ServerOptions
    from gov.server.serving import Server

    reasoner, server = reasoner_for(SMALL, max_tokens=24), Server(ServerOptions(port=0))
    reasoner.embed(["warm"])
    questions = [problem.question for problem in problems(size)]

    def work():
        with ThreadPoolExecutor(1) as aside:
            clients = aside.submit(run_clients, server, questions, [], 32)
            server.run(reasoner)
        assert len(clients.result()[0]) == size

    return work


@case(1, 10)
def decomposed_tasks(size, _folder):
    reasoner = reasoner_for()
    reasoner.decompose("Plan a wedding for eighty guests, with a venue, food and music.")
    shops = "bakery florist garage bookshop gym pharmacy laundry cafe butcher nursery"
    task = "Open a {}, with a lease, equipment, prices and a launch."
    return lambda: [reasoner.decompose(task.format(shop)) for shop in shops.split()[:size]]


@case(700, 7000)
def thinking_tokens(size, _folder):
    """All of gov but the forward pass, which is replaced by a recital."""
    import torch

    reasoner = reasoner_for(SMALL, max_tokens=size + 99, draft_tokens=size + 99, speculate=False)
    tokenizer, thoughts = reasoner.backend.tokenizer, "\n".join(step() for _ in range(size // 8))
    tokens = [*tokenizer.encode_after((), f"<think>\n{thoughts}")[:size]]
    tokens += tokenizer.encode_after(tokens, "\n</think>\nThe answer is 254.")
    reply = [*(token.id for token in tokens), *[min(tokenizer.end_ids)] * 99]
    start = len(reasoner.context.sampler(QUESTION).prompt)

    def logits(spans):
        ends = [s.end - start - back for s in spans for back in range(s.predictions)[::-1]]
        chosen = torch.tensor([reply[end] for end in ends], dtype=torch.long)
        return torch.nn.functional.one_hot(chosen, 49152) * 30

    reasoner.backend.flat.logits = logits

    def work():
        assert reasoner.solve(QUESTION).answer == "254"

    return work


@case(10, 1000, 10_000)
def select_candidates(size, _folder):
    from gov import BreadthGovernor

    governor, texts = BreadthGovernor(), [step() for _ in range(size)]
    governor.select(["warm up", "warming up"])
    return lambda: governor.select(texts)


def grow(size):
    from gov import AskTell, Budget, Step

    search = AskTell(Step("Start", 1.0, key=-1), budget=Budget(max_nodes=size))
    while ask := search.ask():
        value = dice.random() - len(ask.path)
        search.tell([Step(step(), 0.3, value, key=dice.random()) for _ in range(6 * ask.split)])
    return search.result()


@case(2000, 20_000)
def ask_tell_nodes(size, _folder):
    grow(9)
    return lambda: grow(size)


def viewing(size, folder, *flags):
    from gov.cli import app

    (path := folder / "trace.json").write_text(grow(size).model_dump_json())

    def work():
        with redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            app(["view", str(path), *flags], standalone_mode=False)

    return work


@case(200, 2000, 20_000)
def view_nodes(size, folder):
    return viewing(size, folder)


@case(200, 2000, 20_000)
def html_nodes(size, folder):
    return viewing(size, folder, "--html", "-")


@case(200, 2000, 20_000)
def mermaid_nodes(size, folder):
    return viewing(size, folder, "--mermaid")


@case(1000, 10_000)
def logprob_tokens(size, _folder):
    from gov import entropy_of_logprobs

    head = {str(n): -0.7 * (n + 1) for n in range(20)}
    return lambda: entropy_of_logprobs({"top_logprobs": [head] * size})


@case(10_000, 100_000)
def csv_rows(size, folder):
    from gov.data import load_problems

    with (path := folder / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("question", "answer"), *((step(), n) for n in range(size))])
    return lambda: load_problems(path)


@case(10_000, 100_000)
def jsonl_rows(size, folder):
    from gov.data import load_problems

    rows = (json.dumps({"question": step(), "answer": n}) for n in range(size))
    (path := folder / "rows.jsonl").write_text("\n".join(rows))
    return lambda: load_problems(path)


@case(100_000, 1_000_000)
def graded_characters(size, _folder):
    from gov.answers import is_correct

    text = "\n".join(step() for _ in range(size // 36)) + "\nThe answer is 5."
    return lambda: is_correct(text, "5")


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure(name, size):
    with tempfile.TemporaryDirectory() as folder:
        work = CASES[name][0](size, Path(folder))
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # or small cases would live in what the set-up freed
        Path("/proc/self/clear_refs").write_text("5")  # forget the set-up's peak
        before, started = megabytes("VmRSS"), time.perf_counter()
        work()
        print(time.perf_counter() - started, megabytes("VmHWM") - before)


def show_case(name, size):
    command, runs = [sys.executable, __file__, "--measure", name, str(size)], []
    while not runs or (len(runs) < 3 and runs[0][0] < 5):
        runs.append([*map(float, subprocess.check_output(command).split())])
    seconds, memory = map(statistics.median, zip(*runs, strict=True))
    print(f"{name:26}{size:>9}{seconds:10.3f} s{memory:8.1f} MB", flush=True)


def wall_seconds(arguments):
    """To the first output, and to the exit."""
    started, pipes = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *arguments], **pipes) as process:
        process.stdout.read(1)
        first = time.perf_counter() - started
        process.stdout.read()
    assert process.returncode == 0
    return first, time.perf_counter() - started


def main():
    if sys.argv[1:2] == ["--measure"]:
        return measure(sys.argv[2], int(sys.argv[3]))
    names = sys.argv[1:] or ["start", *CASES]
    if unknown := set(names) - {"start", *CASES}:
        sys.exit(f"no case {min(unknown)}; there are start, {', '.join(CASES)}")
    if "start" in names:  # by turns, so that the machine's moods fall on all alike
        rounds = [[*map(wall_seconds, COMMANDS.values())] for _ in range(5)]
        for name, runs in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
            first, whole = map(statistics.median, zip(*runs, strict=True))
            print(f"{name:35}{first:10.3f} s, to its exit {whole:.3f} s", flush=True)
    for name in (name for name in names if name in CASES):
        for size in CASES[name][1]:
            show_case(name, size)
    return None


if __name__ == "__main__":
    main()
