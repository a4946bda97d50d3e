"""gov replaces only its own files, and a full disk loses nothing."""

import errno
import json
import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from commands import run_gov
from paths import TESTS
from toy import Toy, toy_reasoner

from gov import InputError, calibrate, evaluate
from gov.data import Problem

TRACE = TESTS / "fixtures" / "0.1.0" / "solve.json"
DATA = [Problem(str(n), f"problem {n}", "12") for n in range(100)]
FOREIGN = [b"a,b\n1,2", b"<!doctype html>\n<title>gov</title>", b'{"format": 1}\n', b"seed = 1\n"]
OUTPUTS = ["run.json", "results.jsonl", "report.json", "report.png", "traces/gov/1.json", ".lock"]


@pytest.mark.parametrize("content", FOREIGN)
def test_a_page_or_profile_never_replaces_a_foreign_file(capsys, tmp_path, content):
    (path := tmp_path / "mine.html").write_bytes(content)
    for args in (
        ["view", TRACE, "--html"],
        ["solve", "q", "--model", "./absent", "--html"],
        ["decompose", "q", "--model", "./absent", "--html"],
        ["calibrate", "absent.csv", "--force", "--out"],
    ):
        code, _, err = run_gov(capsys, *args, path)
        assert (code, err.count("\n"), "that gov wrote" in err) == (2, 1, True)
    assert path.read_bytes() == content


def test_force_replaces_a_profile_through_its_link(tmp_path):
    (real := tmp_path / "real.toml").write_bytes(TRACE.with_name("shipped.toml").read_bytes())
    (link := tmp_path / "link.toml").symlink_to(real)
    calibrate(DATA, out=link, force=True, samples=0, reasoner=toy_reasoner())
    assert link.is_symlink() and 'model = "toy"' in real.read_text()


def test_a_profile_that_cannot_be_written_is_refused_before_the_work():
    with pytest.raises(InputError, match="cannot write"):
        calibrate(DATA, out=TRACE / "p.toml", reasoner=toy_reasoner(backend := Toy()))
    assert backend.computed_tokens == 0


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize("name", OUTPUTS)
def test_an_evaluation_never_replaces_a_foreign_file(tmp_path, name, resumed):
    if resumed:
        evaluate(DATA[:1], "gov", out=tmp_path, reasoner=toy_reasoner())
    (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    for content in FOREIGN:
        path.write_bytes(content)
        with pytest.raises(InputError, match="that gov wrote"):
            evaluate(DATA[:2], "gov", out=tmp_path, reasoner=toy_reasoner(backend := Toy()))
        assert (path.read_bytes(), backend.computed_tokens) == (content, 0)


@contextmanager
def files_limited_to(size):
    """Writes past `size` bytes of any file fail, after a partial write, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def finished(folder):
    text = "".join(path.read_text() for path in folder.glob("results.jsonl"))
    return [json.loads(line) for line in text.split("\n")[:-1]]


@pytest.mark.parametrize(
    ("size", "revision", "method", "file"),
    [
        (100, "", "gov", "run.json"),
        (3000, "", "gov", "traces"),
        (3000, "", "cot", "results.jsonl"),
        (15_000, "", "cot", "report.png"),
        (100, "1", "cot", "generations.sqlite"),
        (100_000, "1", "sc", "generations.sqlite"),
    ],
)
def test_a_run_resumes_after_the_disk_was_full(tmp_path, monkeypatch, size, revision, method, file):
    monkeypatch.setenv("GOV_CACHE", str(tmp_path / "cache"))
    backend, out = Toy(), tmp_path / "out"
    backend.identity["revision"] = revision
    reasoner = toy_reasoner(backend)
    evaluate(DATA[:20], method, out=tmp_path / "whole", reasoner=toy_reasoner())
    with pytest.raises(InputError, match=file) as raised, files_limited_to(size):
        evaluate(DATA[:20], method, out=out, reasoner=reasoner)
    assert "\n" not in str(raised.value)
    assert not backend.live and not list(tmp_path.rglob(".gov-*"))
    kept = finished(out)
    evaluate(DATA[:20], method, out=out, reasoner=reasoner)
    assert finished(out)[: len(kept)] == kept
    ours, whole = (
        [(r["problem"], r["text"]) for r in finished(f)] for f in (out, tmp_path / "whole")
    )
    assert sorted(ours) == sorted(whole)


@pytest.mark.parametrize(("size", "revision"), [(100, ""), (100_000, "1")])
def test_calibration_runs_again_after_the_disk_was_full(tmp_path, monkeypatch, size, revision):
    monkeypatch.setenv("GOV_CACHE", str(tmp_path / "cache"))
    (out := tmp_path / "p.toml").write_bytes(old := TRACE.with_name("shipped.toml").read_bytes())
    reasoner = toy_reasoner(backend := Toy())
    backend.identity["revision"] = revision
    with pytest.raises(InputError, match="cannot"), files_limited_to(size):
        calibrate(DATA, out=out, force=True, samples=0, reasoner=reasoner)
    assert out.read_bytes() == old and not list(tmp_path.rglob(".gov-*"))
    assert calibrate(DATA, out=out, force=True, samples=0, reasoner=reasoner)["model"] == "toy"


def test_a_scale_that_cannot_be_cached_is_still_used(tmp_path, monkeypatch):
    monkeypatch.setenv("GOV_CACHE", str(tmp_path))
    backend = Toy()
    backend.identity["revision"] = "1"
    with files_limited_to(5):
        settings = toy_reasoner(backend, calibration={}).settings
    assert settings.calibration.knots and not list((tmp_path / "scales").iterdir())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("form", [[], ["--mermaid"], ["--html", "-"]])
def test_a_full_stdout_gets_one_line(form):
    command = [sys.executable, "-m", "gov", "view", TRACE, *form]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert os.strerror(errno.ENOSPC) in done.stderr
