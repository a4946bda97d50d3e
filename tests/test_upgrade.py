"""Every kind of file that gov 0.1.0 wrote still opens whole. That release made the fixtures."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
from commands import run_gov
from paths import TESTS
from toy import Toy, toy_reasoner

from gov import InputError, evaluate
from gov.data import Problem
from gov.evaluation.report import build_report
from gov.evaluation.results import Results
from gov.settings import load_settings
from gov.viewer import load_trace
from gov.viewer.graded import load_problem

OLD = TESTS / "fixtures" / "0.1.0"


def within(old, new):
    """Whether `new` has every field of `old` with the same value. It may have more."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["solve", "decompose", "custom", "results/traces/gov/0"])
def test_a_trace_keeps_every_field_and_is_shown(capsys, name):
    path = OLD / f"{name}.json"
    saved = json.loads(path.read_bytes())
    assert len(saved["nodes"]) > 1
    assert within(saved, load_trace(path).model_dump(mode="json"))
    for form in ([], ["--mermaid"], ["--html", "-"]):
        code, out, _ = run_gov(capsys, "view", path, *form)
        assert code == 0
        assert all(node["text"].strip() in out for node in saved["nodes"][1:])


def test_a_results_folder_keeps_every_field_and_is_shown(capsys):
    folder = OLD / "results"
    rows = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    assert len(rows) == 6
    for row in rows:
        assert within(
            row, load_problem(folder, row["problem"], row["method"])[1].shown.model_dump()
        )
        choice = "--problem", row["problem"], "--method", row["method"]
        code, out, _ = run_gov(capsys, "view", folder, *choice)
        assert (code, row["text"].strip().splitlines()[-1] in out) == (0, True)
    saved = json.loads((folder / "report.json").read_bytes())["methods"]
    report = build_report(Results(folder).read(), list(saved), ["0", "1"], None)
    assert within(saved, report["methods"])


def test_a_results_folder_is_not_resumed_and_not_touched(tmp_path):
    before = contents(folder := shutil.copytree(OLD / "results", tmp_path / "run"))
    reasoner = toy_reasoner(max_tokens=120, repair=True)
    with pytest.raises(InputError, match=r"another version of gov.*choose another folder"):
        evaluate([Problem("2", "problem 2", "12")], out=folder, reasoner=reasoner)
    assert contents(folder) == before


@pytest.mark.parametrize("role", ["profile", "config"])
@pytest.mark.parametrize("name", ["calibrated", "shipped", "minimal"])
def test_a_profile_applies_whole(name, role):
    saved = tomllib.loads((path := OLD / f"{name}.toml").read_text())
    saved = {k: v for k, v in saved.items() if k not in ("format", "entropy", "measured")}
    assert within(saved, load_settings(**{role: path}).flat())


def test_a_search_uses_a_calibrated_profile():
    trace = toy_reasoner(profile=OLD / "calibrated.toml", calibration={}).solve("ab")
    saved = tomllib.loads((OLD / "calibrated.toml").read_text())
    assert within(saved["calibration"], trace.config["calibration"])


def test_a_cached_scale_is_used(tmp_path, monkeypatch):
    [cached] = shutil.copytree(OLD / "scales", tmp_path / "scales").iterdir()
    monkeypatch.setenv("GOV_CACHE", str(tmp_path))
    backend, prompt = Toy(), {"system": "Add up.", "examples": []}
    backend.identity["revision"] = "fixture"
    settings = toy_reasoner(backend, calibration={"estimator": "sum"}, prompt=prompt).settings
    assert list(settings.calibration.knots) == json.loads(cached.read_bytes())
    assert backend.computed_tokens == 0


def test_a_page_is_still_known_as_govs(capsys, tmp_path):
    page = Path(shutil.copy(OLD / "page.html", tmp_path))
    assert run_gov(capsys, "view", OLD / "solve.json", "--html", page)[0] == 0
    assert "Add some numbers" in page.read_text("utf-8")
