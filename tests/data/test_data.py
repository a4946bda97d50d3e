import json
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from paths import ROOT

from gov.data import Output, Problem, files, load_outputs, load_problems
from gov.errors import InputError

SHARED = ROOT.parent / "shared" / "data"
CLEAN = [Problem("1", "Zoë has 3, then?", "007"), Problem("2", "Name it", "NA")]
RECORDS = [{"question": problem.question, "answer": problem.answer} for problem in CLEAN]
COLOURS = ["red", "green", "blue"]


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.jsonl"):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def refused(message, load, *args, **kwargs):
    with pytest.raises(InputError, match=re.escape(message)) as error:
        load(*args, **kwargs)
    assert "\n" not in str(error.value)


def answers(path, **kwargs):
    return [problem.answer for problem in load_problems(path, **kwargs)]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", 'question,answer\n"Zoë has 3, then?",007\nName it,NA'),
        ("CSV", "\ufeff Question ;ANSWER\r\nZoë has 3, then?;007\r\n\r\n;\r\nName it;NA\r\n"),
        ("csv", "sep=;\nproblem;Ground Truth\nZoë\xa0has 3, then?;007\nName it;NA\n"),
        ("csv", "Questions, May;\n;\nquestion;answer\nZoë has 3, then?;007\nName it;NA\n"),
        ("csv", ',question,answer,\n0, "Zoë has 3, then?",007,\n,question,answer,\n1,Name it,NA\n'),
        ("tsv", "Problems\n\ninput\ttarget\nZoë has 3, then?\t007\nName it\tNA\n"),
        ("jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS))),
        ("json", "\n".join(map(json.dumps, RECORDS))),
        ("json", json.dumps(RECORDS, indent=2)),
        ("json", json.dumps({"about": {"examples": 2}, "examples": RECORDS})),
    ],
)
def test_every_form_reads_alike(write, suffix, text):
    assert load_problems(write(text, f"data.{suffix}")) == CLEAN


def test_parquet(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    path = tmp_path / "data.parquet"
    column = arrow.array([0.1, 51, None], "float32")
    parquet.write_table(arrow.table({"question": ["a", "b", "c"], "answer": column}), path)
    assert answers(path, limit=2) == ["0.1", "51"]
    refused("row 3: the answer", load_problems, path)
    path.write_text("question,answer")
    refused("not readable as Parquet", load_problems, path)


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("0", "0"),
        ("100.0", "100"),
        ("1e3", "1000"),
        ("0.12345678901234567890123", "0.12345678901234567890123"),
        ("false", "False"),
        ('"1.50"', "1.50"),
        ('["7"]', "7"),
        (r'"4 * 500 = 2,000\n#### 2,000"', "2000"),
        (r'"2 + 2 = 4\nA: 4"', "4"),
        (r'"So $\\boxed{\\{\\frac{1}{2}}$."', r"\{\frac{1}{2}"),
    ],
)
def test_bare_answers(write, written, answer):
    assert answers(write(f'{{"question": "q", "answer": {written}}}')) == [answer]


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("-3,5", "-3.5"),
        ("0,125", "0.125"),
        ("0.125", "0.125"),
        ("1.234,5 €", "1234.5 €"),
        ("1\xa0250", "1250"),
        ("(1,2)", "(1,2)"),
        ("1, 2", "1, 2"),
        ("01.02.2030", "01.02.2030"),
    ],
)
def test_decimal_commas(write, written, answer):
    assert answers(write(f"question;answer\nq;{written}", "data.csv")) == [answer]


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("csv", "", "line 1: the file is empty"),
        ("json", "[]", "no data rows"),
        ("csv", "a,b\n1,2", "no question column among 'a', 'b'; name it with --question-column"),
        ("csv", "question,b\n1,2", "no answer column"),
        ("csv", "question,answer,label\nq,1,2", "between 'answer' and 'label'"),
        ("csv", "question,answer,answer\nq,1,2", "between 'answer' and 'answer'"),
        ("csv", 'Title\nquestion,answer\n"a\nb",1\n\n ,2', "line 6: the question"),
        ("csv", "question,answer\nq", "line 2: the answer ('answer') is blank"),
        ("csv", "question,answer\na, b,1", "line 2: 3 cells"),
        ("csv", 'question,answer\n"a,1\nb,2\n', "line 2: broken row"),
        ("csv", "question,answer\nq,#N/A", "spreadsheet error"),
        ("csv", "question,answer\nq,1\nTotal,1", "line 3: 'Total' is a totals row"),
        ("csv", "question;answer\nq;1,250", "line 2: the answer '1,250' is ambiguous"),
        ("tsv", "question\tanswer\nq\t3,5", "write 3.5 or 3, 5"),
        ("csv", "question,answer\né,1".encode("cp1252"), "save it as UTF-8"),
        ("csv", "question,answer\nq,1".encode("utf-16-le"), "save it as UTF-8"),
        ("csv", "puzzles\n1 2 3", "four whole numbers"),
        ("jsonl", [{"nums": [1, 2, 3, 4], "target": 10}], "its answer is 10"),
        ("jsonl", '{"question": "q", "answer": 1}\n\n{"question"', "line 3: broken JSON"),
        ("jsonl", '{"question": "q", "answer": NaN}', "is blank"),
        ("jsonl", [{"question": "q", "answer": [1, 2]}], "one text or number"),
        ("json", '[\n{"question": "q", "answer": 1},\n7]', "row 2: a row must be"),
        ("json", '[\n{"question": "q", "answer": 1}', "line 2: broken JSON"),
        ("json", '{"rows": [\n\n{"question": "", "answer": 1}]}', "row 1: the question"),
        ("json", json.dumps({"train": RECORDS, "test": RECORDS}), "'train' and 'test'"),
        ("xlsx", "PK", "unknown kind of file"),
    ],
)
def test_bad_files_are_named(write, suffix, content, message):
    path = write(content, f"data.{suffix}")
    refused(message, load_problems, path)
    refused(path.name, load_problems, path)


def test_bad_arguments(tmp_path):
    refused("limit must be", load_problems, None, limit=0)
    refused("skip must be", load_problems, None, skip=-1)
    refused("has only 40", load_problems, None, skip=40)
    refused("neither a file nor a benchmark", load_problems, "bbh")
    refused("is a folder", load_problems, tmp_path)
    refused("gone.csv", load_problems, tmp_path / "gone.csv")


def test_size_limits(write, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_CHARS", 20)
    monkeypatch.setattr(files, "MAX_JSON_BYTES", 20)
    refused("line 1: over 20 characters", load_problems, write(RECORDS))
    refused("save it as JSON Lines", load_problems, write(RECORDS, "data.json"))


def test_reading_stops_at_the_limit(write):
    path = write("question,answer\n" + "q,1\n" * 100 + '"broken', "data.csv")
    assert [problem.id for problem in load_problems(path, skip=98, limit=2)] == ["99", "100"]


def test_named_and_optional_columns(write):
    path = write("Title\nFrage;Lösung;answer\nq;1;\n", "data.csv")
    assert answers(path, question_column="frage", answer_column="LÖSUNG") == ["1"]
    assert answers(path, question_column="frage", need_answers=False) == [None]
    refused("no column 'x'", answers, path, question_column="frage", answer_column="x")


@pytest.mark.parametrize(
    "cells",
    [
        {"options": ["A)red", "B)green", "C)blue"], "correct": "B"},
        {"choice0": "red", "choice1": "green", "choice2": "blue", "answer": 1},
        {"choices": COLOURS, "answer": "Green"},
        {"choices": str(COLOURS), "answer": "(b) green"},
        {"choices": "red | green | blue", "answer": "b"},
        {"choices": {"text": COLOURS, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {"A": "red", "B": "green", "C": "blue", "D": "", "answer": "(B)"},
    ],
)
def test_options(write, cells):
    question = "Which?\nOptions:\n(A) red\n(B) green\n(C) blue"
    assert load_problems(write([{"question": "Which?"} | cells])) == [Problem("1", question, "(B)")]


def test_the_file_settles_what_a_number_means(write):
    def file(choices, *numbers):
        return write([{"question": "q", "choices": choices, "answer": n} for n in numbers])

    assert answers(file(COLOURS, 1, 3), limit=1) == ["(A)"]
    assert answers(file(COLOURS, "1", "0"), limit=1) == ["(B)"]
    assert answers(file(["2", "5", "9"], 2, 9)) == ["(A)", "(C)"]
    refused("could be", answers, file(COLOURS, "1"))
    refused("could be", answers, file(["2", "5", "9"], 2))
    refused("not an option's", answers, file(COLOURS, "pink"))


@pytest.mark.parametrize(
    ("name", "call", "record", "answer"),
    [
        ("GSM8K", ("openai/gsm8k", "main", "test"), {"question": "q", "answer": "a\n#### 5"}, "5"),
        ("svamp", ("ChilleD/SVAMP", None, "test"), {"Question": "q", "Answer": "5"}, "5"),
        ("MATH-500", ("HuggingFaceH4/MATH-500", None, "test"), {"problem": "q", "answer": 5}, "5"),
        ("BBH/navigate", ("SaylorTwift/bbh", "navigate", "test"), {"input": "q", "target": 5}, "5"),
        ("AQuA", ("deepmind/aqua_rat", "raw", "test"), {"question": "q", "correct": 5}, "5"),
        ("game24", ("nlile/24-game", None, "train"), {"numbers": [2, 30, 4, 2]}, "24"),
    ],
)
def test_hub(monkeypatch, name, call, record, answer):
    def load_dataset(hub_id, config, split):
        assert (hub_id, config, split) == call
        return [record]

    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(load_dataset=load_dataset))
    assert answers(name) == [answer]


def test_hub_out_of_reach(monkeypatch):
    def load_dataset(*args, **kwargs):
        raise ConnectionError("no route\nand a long story")

    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(load_dataset=load_dataset))
    refused("could not load openai/gsm8k from the hub (no route)", load_problems, "gsm8k")


def test_embedded_set():
    problems = load_problems(None)
    assert len({problem.question for problem in problems}) == 40
    assert [problem.answer.isdigit() for problem in problems] == [True, True, False, True] * 10


def test_import_is_light():
    code = "import sys, gov.data; assert not {'torch', 'datasets', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


@pytest.mark.skipif(not SHARED.is_dir(), reason="the benchmark files are not here")
@pytest.mark.parametrize(
    ("name", "count", "answer"),
    [
        ("gsm8k/tune.jsonl", 300, r"-?\d+"),
        ("gsm8k/report.jsonl", 500, r"-?\d+"),
        ("gsm8k/train.jsonl", 1500, r"-?\d+"),
        ("gsm8k/model_solutions.jsonl", 300, r"-?\d+"),
        ("svamp/SVAMP.json", 500, r"\d+"),
        ("math500/test.jsonl", 500, r".+"),
        ("bbh/date_understanding.json", 250, r"\([A-F]\)"),
        ("bbh/logical_deduction_three_objects.json", 250, r"\([A-C]\)"),
        ("bbh/multistep_arithmetic_two.json", 250, r"-?\d+"),
        ("bbh/navigate.json", 250, r"Yes|No"),
        ("aqua/test.json", 254, r"\([A-E]\)"),
        ("game24/24.csv", 1362, r"24"),
        ("triviaqa/sample.jsonl", 500, r".+"),
        ("hotpotqa/sample.jsonl", 500, r".+"),
    ],
)
def test_published_files(name, count, answer):
    problems = load_problems(SHARED / name)
    assert len(problems) == count
    assert all(re.fullmatch(answer, problem.answer) for problem in problems)
    assert all(len(problem.numbers or ()) == 4 * ("24" in name) for problem in problems)


def test_a_body_leads_its_question(write):
    (problem,) = load_problems(write([{"Body": "Two owls.", "Question": "Eyes?", "Answer": 4.0}]))
    assert problem == Problem("1", "Two owls. Eyes?", "4")


def test_outputs_match_by_question_then_id(write):
    usage = {"completion_tokens": 5, "prompt_tokens": 9}
    rows = [
        {"id": 2, "prompt": "Q: Name it", "text": None, "tokens": [7, 8]},
        {"id": 3, "question": "Another", "tokens": "never read"},
        {"question": " Zoë has\n3,  then?", "Response": "7", "usage": usage, "seconds": 1.5},
    ]
    expected = {"1": Output("7", 5, 9, 1.5), "2": Output("", 2, None, None)}
    assert load_outputs(write(rows), CLEAN) == expected


def test_outputs_for_a_repeated_question(write):
    twins = [Problem("1", "q", "1"), Problem("2", "q", "1")]
    outputs = load_outputs(write([{"question": "q", "output": text} for text in "ab"]), twins)
    assert [output.text for output in outputs.values()] == ["a", "b"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": 1}], "no row for problem 2 ('Name it')"),
        ([{"id": 1}, {"id": 2}, {"id": "2"}], "line 3: a second row for problem 2"),
        ([{"id": 0}, {"id": 1}, {"id": 2}], "ids must be row numbers from 1"),
        ([{"id": 1, "question": "other"}, {"id": 9, "question": "Name it"}], "ids must be"),
        ([{"id": 1, "tokens": -1}], "'tokens' must be a number"),
        ([{"id": 1, "response": "y"}], "cannot choose between"),
        ([{}], "no question or id"),
    ],
)
def test_bad_outputs(write, rows, message):
    refused(message, load_outputs, write([row | {"output": "x"} for row in rows]), CLEAN)
