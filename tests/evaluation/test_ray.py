"""Evaluation on a real, private Ray."""

import ipaddress
import json
import os
import secrets
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress

import pytest
import ray
from paths import TESTS
from toy import Toy, sums, toy_reasoner

from gov import InputError, evaluate
from gov.cli import app
from gov.data import Problem
from gov.evaluation.cluster.session import LOCAL, session, shares

PROBLEMS = [Problem(str(n), f"problem {n}", "12") for n in range(24)]
TIMED = ("seconds", "governor_seconds", "computed_tokens")  # shared out by when each finished


@pytest.fixture(scope="module")
def cluster():
    # Not tmp_path: a socket's path must be short.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # or Ray saves one in the home folder
        patch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
        with session(LOCAL):
            yield


def records(folder):
    rows = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    traces = {
        str(path.relative_to(folder)): json.loads(path.read_text())["nodes"]
        for path in folder.glob("traces/*/*.json")
    }
    rows.sort(key=lambda row: (row["method"], row["problem"]))
    return [row | dict.fromkeys(TIMED) for row in rows], traces, (folder / "run.json").read_text()


def test_a_worker_killed_in_the_middle_costs_no_problem_and_repeats_none(cluster, tmp_path):
    def recipe():
        log, seen = tmp_path / f"{os.getpid()}.seen", set()

        def script(question, reply, dice):
            if question not in seen:
                seen.add(question)
                log.write_text("\n".join(seen))
            if question == "problem 20" and "\n" in reply:
                with suppress(FileExistsError):
                    (tmp_path / "killed").symlink_to(log)
                    os.kill(os.getpid(), signal.SIGKILL)
            return sums(question, reply, dice)

        reasoner = toy_reasoner(Toy(script))
        log.touch()
        while len(list(tmp_path.glob("*.seen"))) < 2:  # so that both take part
            time.sleep(0.01)
        return reasoner

    methods, alone, shared = "random-gate,sc:samples=2", tmp_path / "alone", tmp_path / "shared"
    evaluate(PROBLEMS, methods, out=alone, reasoner=toy_reasoner())
    evaluate(PROBLEMS[:5], "gov", out=shared, reasoner=toy_reasoner())  # for Ray to resume
    evaluate(PROBLEMS, methods, out=shared, reasoner=recipe, workers=2)

    rows, *_ = records(shared)
    counts = Counter((row["method"], row["problem"]) for row in rows)
    assert (len(counts), set(counts.values())) == (3 * len(PROBLEMS), {1})
    assert records(shared) == records(alone)
    dead = set((tmp_path / "killed").read_text().splitlines())
    assert "problem 20" in dead
    assert 1 < len(dead) < len(PROBLEMS) - 5


def test_a_private_ray_listens_on_loopback_alone_and_has_no_dashboard(cluster):
    import psutil  # the copy that Ray brings

    addresses, commands = [], []
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            addresses += [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
            commands += process.cmdline()
    assert addresses
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in addresses)
    assert not [word for word in commands if word.endswith("dashboard.py")]
    assert ray.nodes()[0]["NodeManagerAddress"] == "127.0.0.1"


def test_a_workers_error_is_the_callers(cluster, tmp_path):
    def recipe():
        raise InputError("no such model")

    with pytest.raises(InputError, match=r"^no such model$"):
        evaluate(PROBLEMS, "cot", out=tmp_path, reasoner=recipe, workers=1)


def test_workers_that_keep_dying_end_the_run(cluster, tmp_path):
    with pytest.raises(InputError, match="died 3 times in a row"):
        evaluate(PROBLEMS, "cot", out=tmp_path, reasoner=lambda: os._exit(1), workers=1)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"workers": 0}, "from 1 to"),
        ({"workers": 2, "max_depth": 99}, "from 3 to 20"),
        ({"workers": 2, "device": "cuda:1"}, "use device cuda"),
    ],
)
def test_bad_input_is_refused_before_ray_starts(options, said, tmp_path, monkeypatch):
    monkeypatch.delattr("gov.evaluation.cluster.coordinator.session")
    with pytest.raises(InputError, match=said):
        evaluate(PROBLEMS, out=tmp_path, **options)


def test_a_loaded_reasoner_cannot_be_shared_out(tmp_path):
    with pytest.raises(InputError, match="give a function"):
        evaluate(PROBLEMS, out=tmp_path, reasoner=toy_reasoner(), workers=2)


def test_rays_notices_stay_out_of_the_commands_json(monkeypatch, capsys):
    def noisy(*_, workers, ray, **__):
        print("A worker died")
        return [workers, ray]

    monkeypatch.setattr("gov.evaluation.run.evaluate", noisy)
    app(["eval", "--workers", "2", "--ray", "local", "--json"], standalone_mode=False)
    assert capsys.readouterr() == ('[2, "local"]\n', "A worker died\n")


def test_each_gpu_gets_a_worker_and_cores_are_shared_out():
    nodes = [{"CPU": 0}, {"CPU": 16, "GPU": 2}, {"CPU": 8, "GPU": 1}]
    assert shares(nodes, "auto", None) == (3, {"num_gpus": 1, "num_cpus": 0})
    assert shares(nodes, "cpu", 3) == (3, {"num_gpus": 0, "num_cpus": 8})
    assert shares(nodes, "cpu", None) == (2, {"num_gpus": 0, "num_cpus": 8})
    assert shares([{"CPU": 2}], "auto", 3) == (3, {"num_gpus": 0, "num_cpus": 0})
    with pytest.raises(InputError, match="Ray has 3 for 4"):
        shares(nodes, "cuda", 4)
