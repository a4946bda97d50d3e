"""Results and scales are reused only for what they were made with."""

import functools
import os
import re
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from paths import TESTS
from toy import Toy, bag_of_words, toy_reasoner

from gov import InputError, evaluate
from gov.data import Problem

DATA = [Problem("0", "problem 0", "12")]


def under(limit, *draft):
    return len(draft[1]) < limit


def closure(value):
    return lambda question, reply, answer: value is not None


@dataclass
class Under:
    limit: int

    def __call__(self, *draft):
        return under(self.limit, *draft)

    def check(self, *draft):
        return under(self.limit, *draft)


def defined(source):
    exec(source, names := {"__name__": "mine"})
    return names["f"]


# Each makes a check from a number.
MAKERS = {
    "lambda": lambda n: (lambda *_: True) if n == 1 else (lambda *_: False),
    "closure": closure,
    "partial": lambda n: functools.partial(under, n),
    "object": Under,
    "method": lambda n: Under(n).check,
    "cached": lambda n: functools.cache(closure(n)),
    "pattern": lambda n: closure(re.compile(f"a{n}").search),
    "array": lambda n: closure(np.pad([n], 5000)[::2]),
    "network": lambda n: closure(torch.nn.Embedding.from_pretrained(torch.full((2, 2), n / 2))),
    "body": lambda n: defined(f"def f(*a): return len(a) > {n}"),
    "default": lambda n: defined(f"def f(*a, least={n}): return len(a) > least"),
    "global": lambda n: defined(f"N = {n}\ndef f(*a): return any(len(x) > N for x in a)"),
    "helper": lambda n: defined(f"def g(k): return k and g(k - {n})\ndef f(*a): return g(0)"),
    "class": lambda n: defined(f"class C:\n N = {n}\n def __call__(s, *a): return s.N\nf = C()"),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_an_equal_check_resumes_and_another_is_refused(tmp_path, make):
    def run(number):
        reasoner = toy_reasoner(backend := Toy(), checks=[make(number)])
        evaluate(DATA, "cot", out=tmp_path, reasoner=reasoner)
        return backend.computed_tokens

    assert run(1) > 0
    assert run(1) == 0
    with pytest.raises(InputError, match=r"checks.*choose another folder"):
        run(2)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("value", lambda n: lambda question, reply: n / 4),
        ("extract", lambda n: lambda reply: reply[-n:]),
        ("embedder", lambda n: lambda texts: bag_of_words(texts) + n),
    ],
)
def test_another_function_gets_another_default_folder(tmp_path, monkeypatch, name, make):
    monkeypatch.chdir(tmp_path)
    reports = [evaluate(DATA, "cot", reasoner=toy_reasoner(**{name: make(n)})) for n in (1, 1, 2)]
    first, same, other = (report["folder"] for report in reports)
    assert first == same != other


@pytest.mark.parametrize("part", ["checks", "model"])
def test_what_cannot_be_recognised_is_never_resumed(tmp_path, monkeypatch, part):
    monkeypatch.chdir(tmp_path)
    backend, checks = Toy(), [closure(n for n in "ab")] if part == "checks" else []
    if part == "model":
        backend.identity["device"] = "cpu"  # a local engine with no revision
    reasoner = toy_reasoner(backend, checks=checks)
    first, second = (evaluate(DATA, "cot", reasoner=reasoner)["folder"] for _ in range(2))
    assert first != second
    with pytest.raises(InputError, match=f"cannot tell whether .* same {part}"):
        evaluate(DATA, "cot", out=first, reasoner=reasoner)


def test_a_new_process_resumes_until_an_imported_module_is_edited(tmp_path):
    script = (
        "import rules; from toy import toy_reasoner; from gov import evaluate;"
        "from gov.data import Problem;"
        "reasoner = toy_reasoner(checks=[lambda *draft: rules.check(*draft)]);"
        "evaluate([Problem('0', 'ab', '1')], 'cot', out='out', reasoner=reasoner)"
    )
    tests, codes = TESTS, []
    for seed, words in enumerate(["'a', 'b', 'c'", "'a', 'b', 'c'", "'a', 'b'"]):
        rules = f"BAD = {{{words}}}\ndef check(q, r, answer): return answer not in BAD"
        (tmp_path / "rules.py").write_text(rules)
        env = {"PYTHONPATH": f"{tests}{os.pathsep}{tests.parent}", "PYTHONHASHSEED": str(seed)}
        command = [sys.executable, "-c", script]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | env, capture_output=True)
        codes.append(done.returncode)
    assert codes == [0, 0, 1]
    assert b"choose another folder" in done.stderr


@pytest.mark.parametrize("other", [{"draft_tokens": 5}, {"tokenizer": "other"}, {"repair": True}])
def test_a_scale_is_measured_again_for_other_drafts(other):
    def cost(**settings):
        backend = Toy()
        backend.identity["revision"] = str(other)
        toy_reasoner(backend, calibration={}, **settings)
        return backend.computed_tokens

    assert [bool(cost(**each)) for each in (other, other, {})] == [True, False, True]
