"""Units, dates, labels and the like, through both the grader and an evaluation."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paths import ROOT
from toy import Toy, reciting, toy_reasoner

from gov import evaluate
from gov.answers import answer_of, as_option, equivalent, is_correct, symbolic
from gov.data import Problem
from gov.evaluation.attempts import is_right

CASES = [
    json.loads(line)
    for path in sorted(ROOT.glob("tests/cases/answers*.jsonl"))
    for line in path.read_text(encoding="utf-8").splitlines()
]
SENTIMENTS = ("negative", "neutral", "positive")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_model_labelled_cases(case):
    reply, problem = case["output"], Problem("1", "What is it?", case["expected"])
    assert is_correct(reply, case["expected"]) is case["correct"]
    assert is_right(problem, answer_of(reply, problem.question), reply) is case["correct"]
    assert is_right(problem, reply, reply) is case["correct"]  # as an import is graded


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("50 cents", "$50", False),
        ("$18", "18 dollars", True),
        ("$18", "18 euros", False),
        ("18 eggs", "18", True),
        ("18 pounds", "£18", True),
        ("18 pounds", "18 lb", True),
        ("5 km/h", "5 km", False),
        ("$5 a day", "$5", True),
        ("$5 per hour", "$5 per day", False),
        ("0°C", "32°F", True),
        ("30 degrees", "30°C", True),
        ("5 MW", "5 mW", False),
        ("300 BC", "300 AD", False),
        ("2 weeks", "14 Tage", True),
        ("14 June", "14 July", False),
        ("14 June", "June 14th", True),
        ("14 June", "14 June 2020", False),
        ("before 14 June", "14 June", False),
        ("29 February", "Feb 29", True),
        ("A. Lincoln", "A. Johnson", False),
        ("2 pi", "2", False),
    ],
)
def test_a_vote_keeps_apart_only_what_differs(a, b, same):
    x, y = (answer_of(f"The answer is {answer}.") for answer in (a, b))
    assert equivalent(x, y) is equivalent(y, x) is same


@pytest.mark.parametrize(
    ("reply", "labels", "answer"),
    [
        ("The sentiment is negative.", SENTIMENTS, "negative"),
        ("Sentiment: **Positive**", SENTIMENTS, "positive"),
        ('{"sentiment": "negative"}', SENTIMENTS, "negative"),
        ("<think>positive</think>It's negative.", SENTIMENTS, "negative"),
        ("It is negative, not positive.", SENTIMENTS, "negative"),
        ("She did not like it, so the sentiment is negative.", SENTIMENTS, "negative"),
        ("One part is positive. Overall, it is negative.", SENTIMENTS, "negative"),
        ("Negative. A few words are positive.", SENTIMENTS, "negative"),
        ("The answer is mixed.", SENTIMENTS, "mixed"),
        ("It is not positive.", SENTIMENTS, None),
        ("It isn't positive or negative.", SENTIMENTS, None),
        ("The answer is positive or negative.", SENTIMENTS, None),
        ("Is it positive?", SENTIMENTS, None),
        ("<think>It is positive.", SENTIMENTS, None),
        ("This is not spam.", ("spam", "not spam"), "not spam"),
        ("It is non-toxic.", ("toxic", "safe"), None),
        ("There is no delay. Yes, he can.", ("no", "yes"), "yes"),
        ("The answer is True.", ("no", "yes"), "yes"),
    ],
)
def test_labels(reply, labels, answer):
    assert answer_of(reply, labels=labels) == answer


def test_the_question_decides_what_is_ambiguous():
    question = "Which?\n(A) E. coli\n(B) yeast\n(C) 2 hours\n(D) mould\n(E) algae"
    meant = [as_option(question, answer) for answer in ("E. coli", "B. yeast", "120 minutes")]
    assert meant == ["(A)", "(B)", "(C)"]
    assert answer_of("The answer is 12 Monkeys.", "Which film?") == "12 Monkeys"
    assert answer_of("The answer is 12 Monkeys.", "How many monkeys?") == "12"


@pytest.mark.parametrize(
    ("reply", "expected", "labels", "accuracy"),
    [
        ("The sentiment is negative.", "negative", SENTIMENTS, 1),
        ("The answer is 2x + 5y - 1 = 0.", "x - y + 4 = 0", (), 0),
        ("The answer is $50.", "50 cents", (), 0),
        ("The answer is 50 cents.", "$0.50", (), 1),
    ],
)
def test_searches_baselines_and_imports_are_graded_alike(
    tmp_path, reply, expected, labels, accuracy
):
    theirs = tmp_path / "theirs.jsonl"
    theirs.write_text(json.dumps({"id": "1", "text": reply, "generated_tokens": 9}))
    report = evaluate(
        [Problem("1", "What is it?", expected, labels=labels)],
        "gov,cot,sc",
        out=tmp_path / "out",
        imports={"theirs": theirs},
        reasoner=toy_reasoner(Toy(reciting(reply))),
        replay=False,
    )
    assert [method["accuracy"] for method in report["methods"].values()] == [accuracy] * 4


def test_any_alias_is_right():
    problem = Problem("1", "Which city?", "Mumbai", aliases=("Bombay",))
    assert [is_right(problem, city, f"It is {city}.") for city in ("Bombay", "Pune")] == [1, 0]


def test_libraries_load_only_when_needed():
    script = """
import sys
from gov.answers import answer_of, equivalent
def vote(*answers):
    first, *others = (answer_of(f"The answer is {answer}.") for answer in answers)
    print(all(equivalent(first, other) for other in others), end=" ")
    print(*sorted({"babel", "dateparser", "pint", "sympy", "text_to_num"} & set(sys.modules)))
vote("18", "18.0", "$18", "36/2")
vote("18 dollars", "18", "$18", "18 eggs")
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("True \nTrue babel\n", "")


PIECES = [
    *'0129 .,/-^=$€°{}"x十万٤',
    *("The answer is ", "Die Antwort ist ", "答案是", "分之", "\\boxed{", '{"answer": '),
    *(" km", " per ", " hours", " June", " or ", "A. ", "</think>"),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXTS, TEXTS)
def test_any_two_answers_compare_symmetrically(a, b):
    x, y = (answer_of(f"The answer is {text}") or "" for text in (a, b))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(symbolic, "equal", lambda a, b: False)
        assert equivalent.__wrapped__(x, x)
        assert equivalent.__wrapped__(x, y) == equivalent.__wrapped__(y, x)
