"""Fuzzes one of gov's parsers with atheris (pip install atheris), under caps on time and memory.

An input is a head, a piece that is repeated up to 40,000 characters, and a tail, so that slow
patterns show as well as crashes. Further arguments go to libFuzzer.
"""

import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["gov"]):
    from gov.answers import as_option, conclusion, equivalent, is_correct, solves_24
    from gov.kinds.number.claims import claim
    from gov.kinds.number.repair import correction
    from gov.tasks.decompose.prompts import listed_parts
    from gov.text.arithmetic import evaluate
    from gov.text.steps import step_ends

CAPS = ["-max_total_time=600", "-timeout=20", "-rss_limit_mb=2048", "-max_len=400"]
LONGEST = 40_000
SEEDS = [
    "1. She has 12 - 5 = 7 apples. Dr. Lee pays $1,200.50 (after 1).\nThe answer is 7.",
    "<think>2^10 = 1024</think> So \\boxed{\\frac{3}{4}} or 75%, at 9:00 pm. #### (B)",
    "Which?\nOptions:\n(A) 12/25/1937\n(B) twenty-one\n\n**Answer:** 答案是 3×(4+4)=24。",
    "Anna is not older than Ben; x + 2 = 5, so x = 3 and 1.5e3 / 7 ≈ 214.29 km.",
]


def steps(text, _other):
    ends = step_ends(text)
    assert ends == sorted(set(ends)) and all(0 < end <= len(text) for end in ends)
    for place, part in enumerate(listed_parts(text)):
        assert part.text and all(need < place for need in part.needs)


def claims(text, _other):
    hash(claim.__wrapped__(text))


def arithmetic(text, _other):
    evaluate(text)
    if wrong := correction(text + "\n"):
        assert 0 <= wrong[0] <= len(text) and re.search(r"\d", wrong[1])


def answers(text, other):
    as_option(text, answer := conclusion(text) or "")
    equivalent(answer, other)
    is_correct(text, other)
    solves_24(text, (3, 4, 4, 1))


def main():
    targets = {target.__name__: target for target in (steps, claims, arithmetic, answers)}
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(f"{__doc__}\nusage: fuzz.py {'|'.join(targets)} [-max_total_time=SECONDS]")

    def one(data):
        head, piece, tail, *_ = [*data.decode(errors="ignore").split("\0"), "", ""]
        repeats = LONGEST // max(len(piece), 1) if sum(data) % 16 == 0 else 1
        targets[sys.argv[1]](head + piece * repeats + tail, tail)

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_text(f"{seed}\0 + 1\0 7", "utf-8")
        atheris.Setup([sys.argv[0], corpus, *CAPS, *sys.argv[2:]], one)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
