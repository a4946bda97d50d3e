"""Seconds and memory of each command and public function, on an input and on ten times that.

Every case runs in a process of its own. Its set-up is not timed, and its memory is the peak over
what the set-up left. Name cases to run only those.
"""

import csv
import io
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "A ferry carries 38 cars a trip and makes 7 trips. 12 cars are vans. How many are not?"
BARE = f"""
from transformers import AutoModelForCausalLM, AutoTokenizer
name = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)
chat = [{{"role": "user", "content": {QUESTION!r}}}]
prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
model.generate(**prompt, max_new_tokens=1)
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


def reasoner_for(model=None, **settings):
    from gov import Reasoner

    reasoner = Reasoner(model, **settings)
    reasoner.solve("What is 2 + 2?")
    return reasoner


@case(600, 6000)
def prompt_tokens(size, _folder):
    reasoner = reasoner_for(max_tokens=1)
    text = " ".join(step() for _ in range(size))
    ids = reasoner.backend.codec.encode_after((), text[: size * 3])[:size]
    return lambda: reasoner.solve("".join(token.text for token in ids))


@case(100, 1000)
def questions(size, _folder):
    reasoner = reasoner_for(SMALL, max_tokens=24)
    return lambda: reasoner.solve_many([f"{step()} Double it." for _ in range(size)])


@case(700, 7000)
def thinking_tokens(size, _folder):
    """All of gov but the forward pass, which is replaced by a recital."""
    import torch

    reasoner = reasoner_for(SMALL, max_tokens=size + 99, draft_tokens=size + 99)
    codec, thoughts = reasoner.backend.codec, "\n".join(step() for _ in range(size // 8))
    tokens = [*codec.encode_after((), f"<think>\n{thoughts}")[:size]]
    tokens += codec.encode_after(tokens, "\n</think>\nThe answer is 254.")
    reply = [*(token.id for token in tokens), *[min(codec.end_ids)] * 99]
    start = len(reasoner.solver.writer(QUESTION).prompt)

    def logits(spans):
        ends = [len(s.ids) - start - back for s in spans for back in range(s.predictions)[::-1]]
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
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # forget the set-up's peak
        before, started = megabytes("VmRSS"), time.perf_counter()
        work()
        seconds, memory = time.perf_counter() - started, megabytes("VmHWM") - before
    print(f"{name:26}{size:>9}{seconds:10.3f} s{memory:8.0f} MB", flush=True)


def wall_seconds(arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    if sys.argv[1:2] == ["--measure"]:
        return measure(sys.argv[2], int(sys.argv[3]))
    names = sys.argv[1:] or ["start", *CASES]
    if unknown := set(names) - {"start", *CASES}:
        sys.exit(f"no case {min(unknown)}; there are start, {', '.join(CASES)}")
    for name, arguments in COMMANDS.items() if "start" in names else ():
        median = statistics.median(wall_seconds(arguments) for _ in range(3))
        print(f"{name:35}{median:10.3f} s", flush=True)
    for name in (name for name in names if name in CASES):
        for size in CASES[name][1]:
            subprocess.run([sys.executable, __file__, "--measure", name, str(size)], check=True)
    return None


if __name__ == "__main__":
    main()
