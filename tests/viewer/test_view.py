"""`gov view`: reading traces and evaluations, the terminal, Mermaid, and writing the page."""

import io
import json
import re
import shutil
import sys

import pytest
import view_traces as traces
from toy import toy_reasoner

from gov import InputError, evaluate
from gov.cli import main
from gov.cli.show_trace import show_trace
from gov.data import Problem
from gov.viewer import load_trace, reading, to_html, to_mermaid


@pytest.fixture
def view(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    shutil.copy(traces.SAVED, "trace.json")

    def run(*args, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["gov", "view", *map(str, args)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code or 0, *capsys.readouterr()

    return run


def refusal(outcome):
    code, out, err = outcome
    assert (code, out, err.count("\n")) == (2, "", 1)
    return err


def test_a_format_1_trace_opens_in_every_form(view, tmp_path):
    code, out, _ = view("trace.json")
    assert (code, len(re.findall(r"\[\d\.\d\d \w+\]", out))) == (0, 9)
    assert out.startswith("Add some numbers up\n\nAnswer: ")
    assert view("-", stdin=traces.SAVED.read_bytes())[1] == out
    assert view("trace.json", "--mermaid")[1] == to_mermaid(load_trace(traces.SAVED))
    (tmp_path / "page.html").write_text(to_html(traces.small()), "utf-8")
    assert view("trace.json", "--html", "page.html") == (0, "", "Wrote page.html\n")
    page = to_html(load_trace(traces.SAVED))
    assert (tmp_path / "page.html").read_text("utf-8") == page
    assert view("trace.json", "--html", "-")[1] == page


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_trace_opens_whole_and_is_truncated_wherever_it_is_cut(encoding):
    trace = traces.trace([traces.node(0, None, 'é "漢" 🍐\n', 1e-7)])
    for text in (trace.model_dump_json(indent=1), trace.model_dump_json(ensure_ascii=True)):
        saved = text.encode(encoding)
        whole = (text + "\r\n").encode(encoding)
        assert reading.read_trace(io.BytesIO(whole), "t") == trace
        for length in range(4, len(saved)):
            with pytest.raises(InputError, match="truncated"):
                reading.read_trace(io.BytesIO(saved[:length]), "t")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"Answer: 4", "not a trace"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a trace"),
        (b"[1]", "not a trace"),
        (b'{"a":' * 10**5, "not a trace"),
        (b'{"format": 1, "methods": {}}', "not a trace"),
        (b'{"format": "1", "nodes": []}', "not a trace"),
        (b"{}\n{}\n", "not one JSON object"),
        (b'{"format": 2, "renamed": []}', "newer format 2"),
        (b'{"format": 1, "nodes": []}', "question"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_trace_is_named(view, tmp_path, content, cause):
    (tmp_path / "bad.json").write_bytes(content)
    assert cause in refusal(view("bad.json", "--html", "page.html"))
    assert not (tmp_path / "page.html").exists()


@pytest.mark.parametrize(
    ("where", "value", "cause"),
    [
        (("nodes", 3, "parent"), 99, "unknown parent 99"),
        (("nodes", 1, "parent"), 3, "cycle"),
        (("nodes", 0, "parent"), 0, "cycle"),
        (("nodes", 2, "parent"), None, "second root"),
        (("nodes", 4, "id"), 3, "two nodes have the id 3"),
        (("nodes", 2, "needs"), [99], "needs the unknown node 99"),
        (("nodes", 2, "entropy"), float("nan"), "finite"),
        (("nodes", 2, "plan"), [["a", float("inf")]], "finite"),
        (("nodes", 2, "entropy"), "high", "nodes.2.entropy"),
        (("path", 2), 99, "unknown node 99"),
        (("path", 2), 4, "not its child"),
        (("rejected", 0, "twin"), 99, "unknown node 99"),
        (("rejected", 0, "after"), 99, "unknown node 99"),
        (("config", "entropy_threshold"), None, "entropy_threshold"),
    ],
)
def test_an_inconsistent_trace_is_refused(view, where, value, cause):
    part = data = traces.small().model_dump()
    for key in where[:-1]:
        part = part[key]
    part[where[-1]] = value
    assert cause in refusal(view("-", stdin=json.dumps(data).encode()))


def test_a_missing_or_oversized_file_is_refused(view, monkeypatch):
    assert "cannot read nothing.json" in refusal(view("nothing.json"))
    assert "cannot read" in refusal(view("x" * 999))
    monkeypatch.setattr(reading, "LARGEST", 1000)
    assert "too large" in refusal(view("trace.json"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_page_never_replaces_the_trace(view, tmp_path, encoding):
    saved = (" " + traces.SAVED.read_text()).encode(encoding)
    (trace := tmp_path / "trace.json").write_bytes(saved)
    (tmp_path / "soft.html").symlink_to(trace)
    (tmp_path / "hard.html").hardlink_to(trace)
    for name in ("trace.json", trace, "soft.html", "hard.html", "absent/../trace.json"):
        assert "another name" in refusal(view("trace.json", "--html", name))
    assert "another name" in refusal(view("-", "--html", "trace.json", stdin=saved))
    assert "not a plain file" in refusal(view("trace.json", "--html", "."))
    assert trace.read_bytes() == saved


def test_the_terminal_draws_the_tree(capsys):
    show_trace(traces.small())
    assert capsys.readouterr().out.splitlines()[-7:] == [
        "[0.40 uncertain] root → 7",
        "├── [0.30 uncertain] apples → 7",
        "│   ├── [0.10 confident] red (ripe) → 7",
        "│   └── 2 merged: a few apples (cosine 0.83)",
        "└── [0.30 uncertain] pears → 9",
        "    ├── [0.20 confident] green → 9",
        "    └── 1 dropped (weak): plums",
    ]


@pytest.mark.parametrize(
    ("make", "in_terminal", "in_mermaid"),
    [
        (traces.decomposed, "Pack for it (needs #1)\n    → Bread\n", "n1 -. feeds .-> n2"),
        (
            traces.custom,
            "(a stop of my own)\nCost: 1234 generated and 3 prompt tokens\n",
            "n0 ==> n1",
        ),
        (traces.failed, "failed (RuntimeError: out of memory)", "no answer"),
    ],
)
def test_every_task_is_shown(view, make, in_terminal, in_mermaid):
    saved = make().model_dump_json().encode()
    assert in_terminal in view("-", stdin=saved)[1]
    assert in_mermaid in view("-", "--mermaid", stdin=saved)[1]


def test_no_field_can_drive_the_terminal(view):
    trace = traces.saying("[red]a[/oops]\x1b[2J\x9b\x07\r\u202e:smile:")
    for flags in ([], ["--mermaid"], ["--html", "-"]):
        code, out, _ = view("-", *flags, stdin=trace.model_dump_json().encode())
        assert (code, set(out) & set("\x1b\x9b\x07\r\u202e😄")) == (0, set())


@pytest.mark.parametrize(
    "text",
    [
        '"]\nclick n0 call go()',
        "</script><img src=x onerror=go()> &lt; #35;",
        "`**a** _b_` $$x$$ fa:fa-car \\n www.example.com",
        "%%{init: {}}%% direction TB ﬂ°°60¶ß",
    ],
)
def test_mermaid_labels_hold_the_text_and_no_syntax(text):
    chart = to_mermaid(traces.saying(text))
    assert len(chart.splitlines()) == len(to_mermaid(traces.saying("plain")).splitlines())
    labels = re.findall(r'"([^"]*)"', chart)
    assert len(labels) == 4
    for label in labels:
        bare = re.sub(r"#\d+;|<br>", "", label)
        assert not re.search(r"[ﬂ¶<>&#;`*_$:%\\\[\]{}]|www\.|direction\s", bare)
        step = re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label.split("<br>")[1])
        assert step == " ".join(text.split())


@pytest.mark.parametrize("breadth", [1, 3, 2000])
def test_output_grows_with_the_nodes_whatever_the_shape(capsys, breadth):
    trace = traces.large(1200, breadth)
    show_trace(trace)
    for text in (capsys.readouterr().out, to_mermaid(trace), to_html(trace)):
        assert len(re.findall(r"Step \d+ adds", text)) == 1200
        assert len(text) < 1200 * 500


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    folder, reasoner = tmp_path_factory.mktemp("run"), toy_reasoner()
    greedy = toy_reasoner(max_nodes=1).solve("first question").answer
    problems = [Problem("a", "first question", greedy), Problem("b", "second question", "-1")]
    evaluate(problems, "cot,gov,gov:max_breadth=3", out=folder, reasoner=reasoner)
    evaluate([Problem("c", "third question", "-1")], "cot", out=folder, reasoner=reasoner)
    return folder


def test_any_problem_of_an_evaluation_opens(view, evaluated):
    out = view(evaluated, "--problem", "b")[1]
    assert out.startswith("Problem b, gov: wrong\nsecond question\n")
    assert re.search(r"Tree \(.*\n cot +\d+ +wrong +\d+", out, re.DOTALL)
    assert "Tree (" in view(evaluated, "--problem", "b", "--method", "gov:max_breadth=3")[1]


def test_a_baseline_opens_with_its_reply_and_claims_no_status(view, evaluated):
    args = evaluated, "--problem", "a", "--method", "cot"
    out, page = view(*args)[1], view(*args, "--html", "-")[1]
    assert out.startswith("Problem a, cot: right\nfirst question\n")
    for text in (out, page):
        assert "The answer is" in text
        assert not re.search(r">unresolved<|Status", text)
    assert '<span class="pill right">right</span>' in page
    assert "first question" in view(*args, "--mermaid")[1]
    assert view(evaluated, "--problem", "c")[1].startswith("Problem c, cot: wrong")


def test_an_evaluation_that_is_still_running_opens_and_is_left_as_it_is(view, evaluated, tmp_path):
    lines = shutil.copytree(evaluated, tmp_path / "run") / "results.jsonl"
    lines.write_bytes(torn := lines.read_bytes() + b'{"method": "go')
    assert view("run", "--problem", "a")[0] == 0
    assert "another name" in refusal(view("run", "--problem", "a", "--html", lines))
    assert lines.read_bytes() == torn
    lines.write_bytes(torn + b"\n")
    assert "line 8: not a result" in refusal(view("run", "--problem", "a"))


def test_a_wrong_choice_lists_the_right_ones(view, evaluated):
    assert "has a, b, c" in refusal(view(evaluated))
    assert "no problem '../a'" in refusal(view(evaluated, "--problem", "../a"))
    assert "it has cot, gov" in refusal(view(evaluated, "--problem", "a", "--method", "sc"))
    assert "not an evaluation's folder" in refusal(view("."))
    assert "need an evaluation's folder" in refusal(view("trace.json", "--problem", "a"))
