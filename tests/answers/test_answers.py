import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paths import ROOT

from gov.answers import as_option, conclusion, equivalent, extract, is_correct, solves_24, symbolic

DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public benchmarks are absent")


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("The answer is $36.00.", "36"),
        ("The answer is 8 boxes for the 3 shops.", "8"),
        ("The answer is 8 (2 for each shop).", "8"),
        ("The answer is 8, as 2 * 4 = 8.", "8"),
        ("The answer is (B) 12/25/1937", "(B)"),
        ("The answer is (B) 3 or more.", "(B)"),
        ("The correct option is C.", "(C)"),
        ("The answer is A because it is first.", "(A)"),
        ("The answer is Paris. It is on the Seine.", "Paris"),
        ("The answer is St. Louis.", "St. Louis"),
        ("The answer is 5! Well done.", "5"),
        ("**Final Answer:** 1,200 hens", "1200"),
        ("**Answer**: -$5", "-5"),
        ("### Final Answer\n\n**42**", "42"),
        ("The answer is:\n\n42", "42"),
        ("The answer is:\n\\[\n\\frac{1}{2}\n\\]", r"\frac{1}{2}"),
        ("work\n#### 18", "18"),
        ("work\nA: 18", "18"),
        ("<answer>7</answer>", "7"),
        ("The answer is 5 + 7 = 12.", "12"),
        ("The answer is x = 4.", "4"),
        ("The answer is twenty-one.", "21"),
        ("The answer is $1.5 million.", "1500000"),
        ("The answer is 25 percent.", "25%"),
        ("The answer is that she has 18 eggs left.", "18"),
        ("The answer is 7. I hope this answer is helpful!", "7"),
        ("The answer is 7. This answer is correct.", "7"),
        ("The answer is 5. Wait, the answer is 6.", "6"),
        ("The answer is no, because it is odd.", "no"),
        (r"The final answer is $\boxed{\frac{1}{2}}$. I hope it is correct.", r"\frac{1}{2}"),
        (r"\boxed{5 \text{ cm}}", "5"),
        (r"\boxed{5} or \boxed{6}", "5 or 6"),
        (r"The answer is $\frac{3}{4}$ of the cake.", r"\frac{3}{4}"),
        ('The answer to the question "how many?" is 5.', "5"),
        ("The answer is 7 apples, and 3 are left over.", "7"),
        ("The answer is 1/2 (or 0.5).", "1/2"),
        ("The answer is J. K. Rowling.", "J. K. Rowling"),
        ("The answer is 10.</think>The answer is 12.", "12"),
        ("Die Antwort ist München.", "München"),
        ("答案是42个。", "42"),
        ("To find the answer, we add 3 and 4.", None),
        ("The answer is as follows:", None),
        ("The answer is", None),
        ("The answer is not 5.", None),
        ("If the answer is 5, then it is odd.", None),
        ("Answer: Let's think step by step.", None),
        ("Answer: She buys 3 boxes of eggs.\nEach holds 12.", None),
        ("A: She has 3 eggs.\nShe buys more.", None),
        ("#### Step 1\nAdd them.", None),
        ("<think>The answer is 10.", None),
        (r"\boxed{12", None),
    ],
)
def test_extract(text, answer):
    assert extract(text) == answer


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("She sells 9 eggs.\nSo she makes $18 a day.", "18"),
        ("Therefore 5 + 7 = 12 apples.", "12"),
        ("3 * 6 = 18.\nAfter 3 days she has 18 eggs. I hope this helps!", "18"),
        ("1. She has 5.\n2. Then 5 + 7 = 12.", "12"),
        ("He runs a lot. So he runs twelve miles.", "12"),
        ("The owl is first. So it must be (B).", "(B)"),
        ("Yes, we return to the start.", "Yes"),
        ("The capital of France is Paris.", "Paris"),
        ("Paris", "Paris"),
        ("北京", "北京"),
        ("42", "42"),
        ("The war was long. Many died. It ended in 1945.", None),
        ("Rome grew. It had 7 hills. Its people built 50 roads.", None),
        ("Two roads in autumn,\none moon above,\nand 3 birds", None),
        ("Pack these:\n1. A tent\n2. 3 blankets", None),
        ("```python\nx = 5\n```", None),
        ("def f():\n    return 5", None),
        ("I don't know.", None),
        ("So it is 5 or 6.", None),
        ("", None),
    ],
)
def test_conclusion(text, answer):
    assert conclusion(text) == answer


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("1,200", "$1200.00", True),
        ("1 1/2", "1.5", True),
        (r"\dfrac34", "0.75", True),
        ("25%", "0.25", True),
        ("25%", "25", True),
        ("25%", "0.25%", False),
        ("1e3", "1000", True),
        ("3,5", "3.5", True),
        ("0.333333", "1/3", True),
        ("0.33", "1/3", False),
        ("b", "(B)", True),
        ("True", "yes", True),
        ("yes", "no", False),
        ("9:00 AM", "9:00", True),
        ("9:00 AM", "9 p.m.", False),
        ("21:00", "9:00 pm", True),
        ("01/02/2020", "1/2/2020", True),
        ("01/02/2020", "02/04/2020", False),
        ("the Straße", "STRASSE", True),
        ("北京。", "北京", True),
        ("北京", "上海", False),
        ("C++", "C", False),
        ("listen", "silent", False),
        ("2 hours 30 minutes", "2", False),
        ("9^{9^{9}}", "1", False),
    ],
)
def test_equivalent_without_the_worker(a, b, same, monkeypatch):
    monkeypatch.delattr(symbolic, "equal")
    assert equivalent(a, b) is equivalent(b, a) is same


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        (r"\sqrt{8}", r"2\sqrt2", True),
        ("2√2", r"\sqrt{8}", True),
        ("(x+1)^2", "x^2+2x+1", True),
        ("0.5x", r"\frac{x}{2}", True),
        ("pi/2", r"\frac{\pi}{2}", True),
        ("1, -2", "-2, 1", True),
        ("x = 1 or x = -2", "-2, 1", True),
        ("(1, 2)", "(2, 1)", False),
        ("[1, 2)", "(1, 2)", False),
        ("2x", "2", False),
        (r"\frac{\pi}{3^{60}}", r"\frac{\pi}{3^{61}}", False),
    ],
)
def test_equivalent_latex(a, b, same):
    assert equivalent(a, b) is equivalent(b, a) is same


@pytest.mark.parametrize(
    "hedge",
    ["5 or 6", "5, or maybe 6", "5 eggs or 6 eggs", "either 5 or 6", "5 to 6", "5 and 6", "5, 6",
     "x = 6 or x = 5", "(A) or (B)", "A or B", "A, B", "yes or no"],
)  # fmt: skip
def test_a_hedge_is_not_correct(hedge):
    assert not any(is_correct(f"The answer is {hedge}.", e) for e in ("5", "6", "(A)", "yes"))


def test_references_and_bare_answers():
    assert is_correct("18", "She has 9 * 2 = 18.\n#### 18")
    assert is_correct("y=2x+3", "y = 2x + 3")
    assert not is_correct("5 eggs are left. So she has 7 eggs.", "5")
    assert not is_correct("5 eggs are eaten, so 12 - 5 = 7 are left", "5")
    assert not is_correct("", "")


def test_the_worker_serves_threads_and_is_replaced_after_a_time_out(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(symbolic, "_COMPARE_SECONDS", 0.0)
        assert not symbolic.equal("(x+1)^{900}", "(x+2)^{900}")
    with ThreadPoolExecutor(4) as pool:
        verdicts = pool.map(lambda n: symbolic.equal(f"x+{n}x", "3x"), range(4))
    assert list(verdicts) == [False, False, True, False]


def test_the_worker_cannot_evaluate_python():
    script = (
        "from gov.answers.worker import _forbid_eval; import sympy; _forbid_eval()\n"
        "assert sympy.sympify('3/4') == sympy.Rational(3, 4)\n"
        "sympy.sympify('print(1234)')"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.stdout, "ValueError" in done.stderr) == ("", True)


def test_a_script_needs_no_main_guard_and_imports_nothing_heavy():
    script = (
        "import sys; from gov.answers import equivalent\n"
        "print(equivalent('x+y', 'y+x'), {'torch', 'sympy'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("True set()\n", "")


@pytest.mark.parametrize(
    ("output", "solved"),
    [
        ("Answer: (7 - 5) * (9 + 3) = 24", True),
        ("7 - 5 = 2\n9 + 3 = 12\n(7 - 5) x (9 + 3) = 24", True),
        (r"\boxed{(7-5) \times (9+3)}", True),
        ("**(7 − 5)(9 + 3) = 24**\nThe answer is 24.", True),
        ("Answer: 24 = (7 - 5) * (9 + 3)", True),
        ("1. (7 - 5) * (9 + 3) = 2 * 12 = 24", True),
        ("- (7 - 5) * (9 + 3) = 24", True),
        ("Answer: (7 - 5) * (9 - 3) = 24", False),
        ("Answer: 3 * (9 - 1) = 24", False),
        ("Answer: 3 + 5 + 7 + 9 + 0", False),
        ("Answer: 24", False),
    ],
)
def test_solves_24(output, solved):
    assert solves_24(output, [3, 5, 7, 9]) is solved


def test_24_is_exact():
    assert solves_24("8 / (3 - 8 / 3)", [3, 3, 8, 8])
    assert not solves_24("8 / (3 - 3) * 8", [3, 3, 8, 8])


PIECES = [
    *"019 .,:/-+*^=$%(){}\\\nxA²٣",
    "The answer is ",
    "\\boxed{",
    "or",
    "two",
    "<think>",
    "e9",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_odd_text_never_raises(text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(symbolic, "equal", lambda a, b: False)
        assert equivalent.__wrapped__(text, text)
        assert equivalent.__wrapped__(text, "1") == equivalent.__wrapped__("1", text)
    assert conclusion(text) != ""
    assert not solves_24(text, [3, 5, 7, 9])


@pytest.mark.parametrize("unit", ["9", "(", "answer is ", "\\boxed{", " ", "<think>"])
def test_long_input(unit):
    assert not is_correct(unit * (200_000 // len(unit)), "5")


@needs_data
def test_agreement_with_published_labels():
    verdicts = [
        is_correct(entry["solution"], row["ground_truth"]) == entry["is_correct"]
        for row in rows(DATA / "gsm8k/model_solutions.jsonl")
        for entry in row.values()
        if isinstance(entry, dict)
    ]
    print(f"agreement: {sum(verdicts)} of {len(verdicts)}")
    assert all(verdicts)


@needs_data
def test_every_reference_grades_as_correct_against_itself():
    answers = {row["answer"] for row in rows(DATA / "math500/test.jsonl")}
    answers |= {row["correct"] for row in rows(DATA / "aqua/test.json")}
    answers |= {str(row["Answer"]) for row in json.loads((DATA / "svamp/SVAMP.json").read_bytes())}
    for path in DATA.glob("bbh/*.json"):
        answers |= {row["target"] for row in json.loads(path.read_bytes())["examples"]}
    for name in ("train", "tune", "report"):
        answers |= {row["answer"].split("#### ")[1] for row in rows(DATA / f"gsm8k/{name}.jsonl")}
    forms = ("{}", "The answer is {}.", "So $\\boxed{{{}}}$.")
    assert [f.format(a) for a in answers for f in forms if not is_correct(f.format(a), a)] == []


@pytest.mark.parametrize(
    ("answer", "meant"),
    [
        ("12/25/1937", "(B)"),
        ("1/4/1938", "(C)"),
        ("the kettle", "(A)"),
        ("Kettle", "(A)"),
        ("(C)", "(C)"),
        ("1.5", "1.5"),
        ("12/26/1937", "12/26/1937"),
    ],
)
def test_an_options_text_means_its_letter(answer, meant):
    question = "Which?\nOptions:\n(A) The kettle\n(B) 12/25/1937\n(C) 01/04/1938\n(D) 1.05"
    assert as_option(question, answer) == meant
    assert as_option("Which?", answer) == answer
