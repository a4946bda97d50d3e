"""The engine beside other processes, and after a fork."""

import os
import signal
import subprocess
import sys

import pytest
import torch
from paths import ROOT, TESTS
from tiny import engine_for, run, tiny_model

from gov.backends import threads
from gov.backends.protocol import Request
from gov.backends.threads import Reading, ThreadLimit
from gov.errors import InputError

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")


def run_script(script):
    """Run it with no thread variable set, and end it and its children if it hangs."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "GOMP_"))}
    env["PYTHONPATH"] = os.pathsep.join(map(str, (TESTS, ROOT)))
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, env=env, start_new_session=True) as process:
        try:
            assert process.wait(300) == 0
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise


def test_threads_give_way_to_a_load_and_return_after_it(monkeypatch):
    monkeypatch.setattr(threads, "read_load", lambda: Reading(0, {}, 0))
    limit, granted = ThreadLimit(8), []
    monkeypatch.setattr(threads, "_WINDOW", float("inf"))
    waited = idle = 0
    seconds = [(0.05, 0), (0.6, 0), (0, 0.3), (2.4, 0), (0, 0.9), (0, 30), (50, 0)]
    for clock, (waiting, spare) in enumerate(seconds, 1):
        waited, idle = waited + waiting, idle + spare
        limit.update(Reading(clock, {"1": waited / 2, "2": waited / 2}, idle), 16)
        granted.append(limit.grant(16))
    assert granted == [8, 7, 7, 4, 5, 8, 1]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_pass_keeps_to_the_limit_and_restores_the_users_setting(monkeypatch, precision):
    model, seen, before = tiny_model("llama"), [], torch.get_num_threads()
    model.model.norm.register_forward_hook(lambda *_: seen.append(torch.get_num_threads()))
    monkeypatch.setattr(threads, "_limit", ThreadLimit(1))
    torch.set_num_threads(3)
    try:
        run(engine_for(model, precision=precision), [Request((5, 6), 1)])
        assert (seen, torch.get_num_threads()) == ([1], 3)
    finally:
        torch.set_num_threads(before)


@linux
def test_a_busy_neighbour_is_noticed_though_torch_was_imported_first():
    run_script("""
import os, subprocess, sys, torch
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
from gov.backends.threads import free_threads
torch.set_num_threads(2)
x = torch.ones(500, 500)
with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
    try:
        for _ in range(5000):
            with free_threads() as granted:
                if granted == 1:
                    break
                x @ x
    finally:
        neighbour.kill()
assert (granted, torch.get_num_threads()) == (1, 2)
""")


@linux
def test_a_forked_child_solves_as_its_parent_does():
    run_script("""
import multiprocessing, torch
from tiny import SMALL
from gov import Budget, Reasoner
from gov.answers import is_correct
from gov.backends import threads

threads._limit.grant = lambda wanted: wanted  # on a busy machine no thread would be started
torch.set_num_threads(2)
reasoner = Reasoner(SMALL, device="cpu", budget=Budget(max_tokens=8), prompt={"examples": []})

def work(number):
    assert is_correct(r"\\boxed{(x+1)^2}", "x^2+2x+1")
    assert len(reasoner.embed([f"step {number}", "another step"])) == 2
    assert (torch.ones(400, 400) @ torch.ones(400, 400)).exp().numel()
    reasoner.backend.forget()
    return [node.text for node in reasoner.solve("What is 2 + 3?").nodes]

def in_child(number):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(work, [number]).get(120)

assert in_child(1) == work(2) == in_child(3) == work(4)
""")


def test_cuda_in_a_forked_child_is_refused_in_one_line(monkeypatch):
    engine = engine_for(tiny_model("llama"))
    engine.identity["device"] = "cuda"
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(InputError, match=r"^CUDA does not survive a fork: load the model in"):
        engine.submit(Request((5,), 1))
