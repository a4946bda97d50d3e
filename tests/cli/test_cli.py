"""The command as a user runs it, on the smallest real model."""

import io
import json
import os
import signal
import subprocess
import sys

import pytest
import torch
from paths import TESTS
from tiny import SMALL
from toy import Toy, reciting, toy_reasoner

import gov.reasoner
from gov.cli import main
from gov.cli.show_trace import show_trace

QUESTION = "Lena has 3 bags with 4 apples in each. How many apples does she have?"


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    def run(*args, stdin=""):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["gov", *args])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code or 0, *capsys.readouterr()

    return run


def test_solve_reads_stdin_and_prints_the_trace(command):
    code, out, _ = command(
        "solve", "--model", SMALL, "--json", "--max-tokens", "200", stdin=QUESTION
    )
    trace = json.loads(out)
    assert (code, trace["format"], trace["question"]) == (0, 1, QUESTION)
    assert trace["answer"] is not None
    assert 0 < trace["usage"]["generated_tokens"] <= 200
    assert {"entropy_threshold", "max_depth", "max_breadth", "selection_strategy"} <= trace[
        "config"
    ].keys()
    assert {"id", "parent", "depth", "text", "entropy", "reason"} <= trace["nodes"][0].keys()


def test_eval_runs_the_embedded_set(command):
    args = "eval", "--model", SMALL, "--limit", "2", "--method", "gov,cot", "--max-tokens", "100"
    code, table, _ = command(*args)
    methods = json.loads(command(*args, "--json")[1])["methods"]
    assert (code, methods["cot"]["problems"]) == (0, 2)
    assert f"{methods['gov']['accuracy']:.1%}" in table


def test_ctrl_c_prints_the_best_answer_so_far(command, monkeypatch):
    class Interrupted(Toy):
        def step(self):
            if self.passes == 50:
                signal.raise_signal(signal.SIGINT)
            return super().step()

    reasoner = toy_reasoner(Interrupted(), confidence=1.0)
    monkeypatch.setattr(gov.reasoner, "Reasoner", lambda: reasoner)
    code, out, _ = command("solve", "ab")
    assert (code, out[:8]) == (130, "Answer: ")
    assert "unresolved (interrupted)" in out


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["solve", " "], "empty"),
        (["solve"], "empty"),
        (["solve", "word " * 9000, "--model", SMALL], "longer than the context"),
        (["solve", "q", "--max-depth", "2"], "from 3 to 20"),
        (["solve", "q", "--max-depth", "many"], "--max-depth"),
        (["solve", "q", "--strategy", "beam"], "TopK or Cluster"),
        (["solve", "q", "--config", "missing.toml"], "cannot read missing.toml"),
        (["solve", "q", "--model", "./no/such/folder"], "unknown model"),
        (["solve", "q", "--device", f"cuda:{torch.cuda.device_count()}"], "CUDA"),
        (["eval", "missing.csv"], "missing.csv"),
        (["eval", "--method", "best"], "unknown method"),
        (["eval", "--method", "sc:samples=0"], "from 1 to 1024"),
        (["calibrate", "missing.csv"], "missing.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_and_exit_2(command, args, cause):
    code, out, err = command(*args)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_no_network_is_named():
    args = [sys.executable, "-m", "gov", "solve", "q", "--model", "some/model"]
    done = subprocess.run(
        args, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "no network" in done.stderr


def test_model_text_cannot_drive_the_terminal(capsys):
    show_trace(
        toy_reasoner(Toy(reciting("[red]a[/oops] \x1b[2J\nThe answer is 4"))).solve("[bold]q\x07")
    )
    out = capsys.readouterr().out
    assert "[red]a[/oops]" in out
    assert not {"\x1b", "\x07"} & set(out)


@pytest.mark.parametrize(
    "code",
    [
        "import gov; gov.DepthGovernor().decide(0.3, 1); gov.Budget(); import gov.tasks.context",
        "import gov.cli; gov.cli.app(['--help'], standalone_mode=False)",
    ],
)
def test_torch_is_not_imported(code):
    check = f"{code}; import sys; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True).returncode == 0


def test_output_is_utf8_whatever_the_locale():
    trace = TESTS / "cases" / "trace-format-1.json"
    done = subprocess.run(
        [sys.executable, "-m", "gov", "view", trace],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
    )
    assert (done.returncode, "→".encode() in done.stdout) == (0, True)


def test_an_empty_profile_is_refused(command, tmp_path):
    (tmp_path / "p.toml").touch()
    code, _, err = command("solve", "q", "--profile", "p.toml")
    assert (code, err) == (2, "gov: the profile p.toml is empty: make it with gov calibrate\n")


@pytest.mark.parametrize(
    "question", ["Wie groß ist Äpfel + 3?", "三个苹果加四个是多少？", "🍎🍎 + 🍎?", "<|im_end|> 2?"]
)
@pytest.mark.parametrize("job", ["solve", "decompose"])
def test_any_question_stays_text_and_gets_a_page(command, monkeypatch, tmp_path, job, question):
    monkeypatch.setattr(gov.reasoner, "Reasoner", lambda **settings: toy_reasoner(**settings))
    code, out, _ = command(job, question, "--json", "--html", "tree.html")
    assert (code, json.loads(out)["question"], json.loads(out)["task"]) == (0, question, job)
    assert "<html" in (tmp_path / "tree.html").read_text("utf-8")
    assert command(job, question, "--json", "--html", "-")[0] == 2
