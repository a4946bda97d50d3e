"""Published layouts, with invented rows, are read whole or refused by name."""

import json
import sys

import pytest
from paths import TESTS
from toy import Toy, reciting, toy_reasoner

from gov.calibration.run import calibrate
from gov.cli import main
from gov.data import files, load_problems
from gov.errors import InputError
from gov.evaluation.run import evaluate

CASES = TESTS / "cases" / "layouts"
EXPECTED = json.loads((CASES / "expected.json").read_text("utf-8"))
ASK, PASSAGE, SECRET = "Which is a fruit?", "The stall sells one fruit.", "A secret, worked out."
THREE = ["leek", "plum", "kale"]


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.jsonl"):
        if not isinstance(content, str):
            content = "".join(json.dumps(record) + "\n" for record in content)
        (tmp_path / name).write_text(content, "utf-8")
        return tmp_path / name

    return write


def columns(*names):
    return dict(zip(names, THREE, strict=False))


def meant(problem):
    """The reference, or the text of the option that it names."""
    lines = [line for line in problem.question.splitlines() if line.startswith(problem.answer)]
    return lines[0][4:] if problem.answer.startswith("(") else problem.answer


def refusal(path, **arguments):
    with pytest.raises(InputError) as error:
        load_problems(path, **arguments)
    assert "\n" not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize("name", EXPECTED)
def test_sample_files(name):
    expected, problems = EXPECTED[name], load_problems(CASES / name)
    assert len(problems) == expected["rows"]
    assert all(text in problems[0].question for text in expected["question_contains"])
    assert "A basic fact." not in problems[0].question
    if "correct_option_text" in expected:
        assert list(map(meant, problems)) == expected["correct_option_text"]
    if name != "gpqa.csv":  # its letters depend on the shuffle
        assert [[p.answer, *p.aliases] for p in problems] == expected["references"]


# A second row differs from the first in the given cells, where the numbering needs settling.
CHOICES = {
    "arc": ({"id": "a", "question": ASK, "answerKey": "2"}
        | {"choices": {"text": THREE, "label": ["1", "2", "3"]}}, {}),
    "hellaswag": ({"ind": 4, "activity_label": "Shopping", "ctx_a": "Which is", "ctx_b": "a fruit?",
        "ctx": ASK, "endings": THREE, "source_id": "wiki~7", "split": "val", "label": "1"},
        {"label": "0"}),
    "piqa": ({"goal": ASK, "label": 1} | columns("sol1", "sol2"), {"label": 0}),
    "winogrande": ({"sentence": ASK, "answer": "2"} | columns("option1", "option2"), {}),
    "race": ({"example_id": "high1.txt", "article": PASSAGE, "question": ASK, "options": THREE,
        "answer": "B"}, {}),
    "mmlu-pro": ({"question_id": 7, "question": ASK, "options": THREE, "answer": "B",
        "answer_index": 1, "cot_content": SECRET, "category": "food", "src": "ori_mmlu-food"}, {}),
    "openbookqa": ({"question_stem": ASK, "choices": THREE, "answerKey": "B", "fact1": SECRET}, {}),
    "medqa": ({"question": ASK, "answer": "plum", "options": columns(*"ABC"), "answer_idx": "B",
        "meta_info": "step2&3", "metamap_phrases": ["a stall"]}, {}),
    "logiqa": ({"context": PASSAGE, "query": ASK, "options": THREE, "correct_option": 1},
        {"correct_option": 0}),
    "truthfulqa": ({"question": ASK, "mc1_targets": {"choices": THREE, "labels": [0, 1, 0]},
        "mc2_targets": {"choices": [SECRET], "labels": [1]}}, {}),
    "truthfulqa table": ({"Question": ASK, "Best Answer": "plum", "Correct Answers": SECRET,
        "Incorrect Answers": "leek; kale", "Source": "https://example.org/a?b=(c)"}, {}),
    "sciq": ({"question": ASK, "distractor2": "kale", "distractor1": "leek",
        "correct_answer": "plum", "support": SECRET}, {}),
    "copa": ({"premise": PASSAGE, "question": "cause", "label": 1} | columns("choice1", "choice2"),
        {"label": 0}),
    "agieval": ({"passage": PASSAGE, "question": ASK, "options": ["(A)leek", "(B)plum"],
        "label": "B", "answer": None, "other": {"solution": SECRET, "source": "2020"}}, {}),
    "c-eval": ({"question": ASK, "answer": "B", "explanation": SECRET} | columns(*"ABC"), {}),
    "belebele": ({"flores_passage": PASSAGE, "question": ASK, "correct_answer_num": "2"}
        | columns("mc_answer1", "mc_answer2"), {}),
}  # fmt: skip


@pytest.mark.parametrize("name", CHOICES)
def test_options_and_passages_are_shown_and_solutions_are_not(write, name):
    row, change = CHOICES[name]
    problem, _ = load_problems(write([row, row | change]))
    assert meant(problem) == "plum"
    assert ") leek" in problem.question
    assert (PASSAGE in problem.question) == (PASSAGE in row.values())
    assert SECRET not in problem.question


OPEN = {
    "boolq": {"question": ASK, "title": "Stalls", "passage": PASSAGE, "answer": True},
    "pubmedqa": {"question": ASK, "long_answer": SECRET, "final_decision": "yes",
        "context": {"contexts": [PASSAGE], "labels": ["AIM"], "reasoning_free_pred": SECRET}},
    "pubmedqa by id": {"17": {"QUESTION": ASK, "CONTEXTS": [PASSAGE], "MESHES": ["Food"],
        "final_decision": "yes", "LONG_ANSWER": SECRET}},
    "strategyqa": {"term": "Plum", "description": SECRET, "question": ASK, "answer": True,
        "facts": [SECRET], "decomposition": [SECRET], "evidence": [[["Plum-1"]]]},
    "squad": {"version": "1.1", "data": [{"title": "Stalls", "paragraphs": [{"context": PASSAGE,
        "qas": [{"id": "q", "question": ASK, "answers": [{"text": "yes", "answer_start": 0}]}]}]}]},
    "hotpotqa": {"question": ASK, "answer": "yes", "supporting_facts": {"title": [SECRET]},
        "context": {"title": ["Stalls"], "sentences": [[PASSAGE]]}},
    "bigbench": {"task_prefix": PASSAGE, "description": SECRET,
        "examples": [{"input": ASK, "target": ["yes", "sure"]}]},
}  # fmt: skip


@pytest.mark.parametrize("name", OPEN)
def test_open_questions(write, name):
    text = json.dumps(OPEN[name])
    (problem,) = load_problems(write(text, "data.json"))
    assert problem.question.endswith(ASK)
    assert (PASSAGE in problem.question) == (PASSAGE in text)
    assert SECRET not in problem.question
    assert "yes" in (problem.answer, *problem.aliases)


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        ({"Lesetext": PASSAGE}, "'Lesetext'"),
        ({"资料": "摊位只卖一种水果。"}, "'资料'"),
        ({"code": "x=f(2)"}, "'code'"),
        ({"candidates": THREE}, "'candidates'"),
        ({"possible_answers": THREE}, "'possible_answers'"),
        ({"alts": {"leek": 0, "plum": 1}}, "'alts'"),
        ({"foil1": "leek", "foil2": "kale"}, "'foil1', 'foil2'"),
        ({"response1": "leek", "response2": "kale"}, "'response1', 'response2'"),
        ({"left": "12", "right": "15", "answer": "B"}, "'left', 'right'"),
        ({"image": "stall.png"}, "'image'"),
        ({"question": "Solve this equation.", "equation": "x + 1 = 2"}, "'equation'"),
        ({"question": "Translate the word.", "word": "Pflaume"}, "'word'"),
    ],
)
def test_a_column_that_may_matter_is_refused_until_a_template_decides(write, cells, named):
    path = write([{"question": ASK, "answer": "plum"} | cells])
    assert f"line 1: {named} may hold" in refusal(path)
    assert "--template '{question}'" in refusal(path)
    assert load_problems(path, template="{question}")[0].question == cells.get("question", ASK)


def test_a_passage_far_down_the_file_is_not_dropped(write):
    rows = [{"question": ASK, "answer": 1, "extra": "none"}] * 1200
    assert "line 1201: 'extra'" in refusal(write([*rows, rows[0] | {"extra": PASSAGE * 10}]))
    assert "line 1201: 'more'" in refusal(write([*rows, rows[0] | {"more": PASSAGE}]))


def test_tags_numbers_and_notes_are_left_out(write):
    extra = {"Fach": "Food and drink", "year": 2020, "ref": "x/7.json", "Teacher notes": SECRET}
    assert load_problems(write([{"question": ASK, "answer": "plum"} | extra]))[0].question == ASK


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"premise": PASSAGE, "hypothesis": "It sells.", "label": 0}, "'hypothesis', 'label'; "),
        ({"prompt": "def f():", "canonical_solution": "pass", "test": "f()"}, "no answer column"),
        ({"text": "Write f.", "code": "def f(): pass", "test_list": ["f()"]}, "no question column"),
        ({"question": ASK, "passage": "Sold in 1990.", "label": 1}, "'label' holds class numbers"),
        ({"input": ASK, "target_scores": {"fig": 1, "plum": 1}}, "exactly one option"),
        ({"question": ASK, "options": THREE, "answer": ["A", "B"]}, "'answer' must hold one"),
    ],
)
def test_tasks_that_cannot_be_graded_as_they_stand(write, row, message):
    assert message in refusal(write([row] * 3))


def test_a_table_without_a_header(write):
    path = write("Fine, thanks.\t1\nAwful.\t0\nLovely.\t1\n", "data.txt")
    assert "class numbers" in refusal(path)
    problem = load_problems(path, template="{question} Reply 1 if happy, else 0.")[0]
    assert (problem.question, problem.answer) == ("Fine, thanks. Reply 1 if happy, else 0.", "1")
    assert "among 'Frage', 'Lösung'" in refusal(write("Frage;Lösung\nx;1\ny;2\n", "data.csv"))
    assert load_problems(write("Half of 7;3,5;\nHalf of 5;2,5;\n", "data.csv"))[0].answer == "3.5"
    problems = load_problems(write('"One,\ntwo?",leek,plum,B\nWhich?,input,label,A\n', "data.csv"))
    assert list(map(meant, problems)) == ["plum", "input"]
    assert problems[0].question.startswith("One,\ntwo?")


def test_the_whole_file_settles_the_numbering(write):
    def file(*numbers):
        return write([{"question": ASK, "choices": THREE, "answer": n} for n in numbers])

    assert load_problems(file(*[1] * 1500, 3), limit=1)[0].answer == "(A)"
    assert load_problems(file(*[1] * 1200, 0, 1), skip=1201)[0].answer == "(B)"
    assert load_problems(file("1.0", "0.0"))[0].answer == "(B)"
    assert "no other row settles it" in refusal(file(1, 2))
    assert "no one way of counting" in refusal(file(0, 3))


@pytest.mark.parametrize(
    "cells",
    [
        {"Correct Answer": "plum", "Incorrect Answer 1": "leek", "Incorrect Answer 2": "kale"},
        {"mc1_targets": {"plum": 1, "leek": 0, "kale": 0}},
        {"options": THREE, "answer": "B"},
    ],
)
def test_a_right_option_that_never_moves_is_shuffled(write, cells):
    path = write([{"question": f"{ASK} {n}"} | cells for n in range(30)])
    problems = load_problems(path)
    assert {meant(problem) for problem in problems} == {"plum"}
    assert {problem.answer for problem in problems} == {"(A)", "(B)", "(C)"}
    assert load_problems(path, skip=7, limit=2) == problems[7:9]


def test_labels(write):
    def labels(*answers, **arguments):
        path = write([{"question": ASK, "answer": answer} for answer in answers])
        return load_problems(path, **arguments)[0].labels

    assert labels("good", "Good", "bad", "bad", "so-so", limit=1) == ("bad", "good", "so-so")
    assert labels(*["good"] * 1000, "bad", "bad", skip=1000) == ("bad", "good")
    assert labels(*THREE) == labels(1, 2, 1, 2) == labels("(A)", "(B)", "(A)") == ()


@pytest.mark.parametrize(
    ("template", "question"),
    [
        ("{{{ask me}}}", "{Hm {x}?}\nOptions:\n(A) leek\n(B) plum"),
        ("{options}\n{Ask me}", "(A) leek\n(B) plum\nHm {x}?"),
    ],
)
def test_templates(write, template, question):
    path = write([{"Ask me": "Hm {x}?", "options": THREE[:2], "answer": "B", "passage": PASSAGE}])
    (problem,) = load_problems(path, template=template)
    assert (problem.question, problem.answer) == (question, "(B)")


def test_a_template_may_letter_the_options_itself(write):
    path = write([{"goal": ASK, "label": 0} | columns("sol1", "sol2")])
    (problem,) = load_problems(path, template="{goal} A. {sol1} B. {sol2}")
    assert (problem.question, problem.answer) == (f"{ASK} A. leek B. plum", "(A)")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{pasage}", "no column 'pasage' for the template among 'question', 'answer'"),
        ("{question.__class__}", "no column 'question.__class__'"),
        ("{question[0]}", "no column 'question[0]'"),
        ("{question!r:>999999999}", "no column 'question!r:>999999999'"),
        ("{question", "the template is broken"),
        ("question", "names no column"),
        ("{question} {answer}", "would show the answer"),
    ],
)
def test_bad_templates(write, template, message):
    assert message in refusal(write([{"question": ASK, "answer": 1}]), template=template)


def test_deep_nesting_gets_one_line(write):
    for depth in (400, 900, 100_000):
        row = f'{{"question": "q", "answer": {"[" * depth}{"]" * depth}}}'
        assert "data.jsonl" in refusal(write(row))


def test_evaluate_and_calibrate_take_a_template(write, tmp_path):
    path, seen = write([{"sum": f"{n} + 0", "answer": 4} for n in range(100)]), []
    arguments = {"template": "What is {sum}?", "on_start": seen.append}
    reasoner = toy_reasoner(Toy(reciting("The answer is 4")))
    report = evaluate(path, "cot", limit=1, out=tmp_path / "out", reasoner=reasoner, **arguments)
    assert report["methods"]["cot"]["accuracy"] == 1
    assert seen[0].problems[0].question == "What is 0 + 0?"
    with pytest.raises(InputError, match="no column 'product'"):
        calibrate(path, out=tmp_path / "profile.toml", template="{product}", reasoner=reasoner)


@pytest.mark.parametrize("command", ["eval", "calibrate"])
def test_the_first_prompt_is_shown_before_the_model_loads(write, monkeypatch, capsys, command):
    row = {"story": "[red]\x1b[2J" + "word " * 2000, "ask": ASK, "answer": "plum", "level": 3}
    path, opened, lines = write([row] * 100), [], files._lines
    monkeypatch.setattr(files, "_lines", lambda *args: opened.append(1) or lines(*args))
    monkeypatch.chdir(path.parent)
    (path.parent / "empty").mkdir()
    arguments = [command, str(path), "--template", "{story} {ask}", "--model", "./empty"]
    monkeypatch.setattr(sys, "argv", ["gov", *arguments])
    with pytest.raises(SystemExit, match="2"):
        main()
    out, err = capsys.readouterr()
    assert f"{ASK}\nReference: plum\nColumns left out: level\ngov: " in err
    assert (out, opened) == ("", [1])
    assert "[red]" in err
    assert "\x1b" not in err
    assert len(err) < 2000
