import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paths import TESTS

from gov.kinds.number.repair import correction, has_false_equation
from gov.text.arithmetic import evaluate

# True or quoted statements that look false. All are model-labelled.
CASES = [
    json.loads(line)
    for file in sorted((TESTS / "cases").glob("repair*.jsonl"))
    for line in file.read_text("utf-8").splitlines()
]
QUESTION = "A shop sells 214 pens a day at $3.15 each, for 16 days. How much does it take?"


def corrections(text, question="", piece=r"(?s)."):
    """Return all that is corrected while the text is written a piece at a time."""
    ends = [found.end() for found in re.finditer(piece, text)]
    prefixes = [*(text[:end] for end in ends), text + "\n"]
    return sorted({found for prefix in prefixes if (found := correction(prefix, question))})


@pytest.mark.parametrize(
    "piece", [r"(?s).", r" ?[^\W\d]+|\d| ?[^\w\s]+\n*|\s"], ids=["letters", "tokens"]
)
def test_true_statements_that_look_false_are_left_alone(piece):
    assert len(CASES) > 100
    assert [case for case in CASES if corrections(case["text"], case["question"], piece)] == []


@pytest.mark.parametrize(
    ("text", "wrong", "right"),
    [
        ("It sells 214 * 16 = 3524 pens.\nThat is all.", "3524", "3424"),
        ("A day brings 214 * $3.15 = $684.10, so we go on.", "684.10", "674.10"),
        ("It sells 214 * 16 = 34240 pens.", "34240", "3424"),
        ("Two days give 428.\nIn all, 428 + 214 + 107 = 649 pens.", "649", "749"),
        ("It sells 214 * 16 = 3524 felt-tips.", "3524", "3424"),
        ("If it rains, it sells 214 - 16 - 35 = 173 pens.", "173", "163"),
        ("<think>Easy.</think>It sells 3 days' worth: 214 * 3 = 632.", "632", "642"),
    ],
)
def test_a_slip_in_a_word_problem_is_corrected(text, wrong, right):
    assert corrections(text, QUESTION) == [(text.rindex(wrong), right)]
    assert has_false_equation(text, QUESTION)
    assert not has_false_equation(text.replace(wrong, right), QUESTION)


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("So 57 * 23 = 1411.", QUESTION),  # numbers from nowhere
        ("So 214 * 16 = 16000.", QUESTION),  # no near miss
        ("So 214 * 16 = 3524.", "Write a sum about 214 pens for pupils to mark."),
        ("So 214 * 16 = 3524.", "Is it 3524 pens, for 214 pens on 16 days? How so?"),
    ],
)
def test_without_evidence_of_a_slip_an_equation_is_false_but_stands(text, question):
    assert has_false_equation(text, question) and not corrections(text, question)


@pytest.mark.parametrize(
    "around",
    ["<think>\n{}", "<think>\n{}\n</think>\nDone.", "[THINK] {} [/THINK] Done.", "```\n{}\n```"],
)
def test_thinking_and_code_are_left_alone(around):
    text = around.format("It sells 214 * 16 = 3524 pens.\n")
    assert not has_false_equation(text, QUESTION) and not corrections(text, QUESTION)


def test_an_operator_that_the_question_defines_is_never_false():
    assert not has_false_equation("So 13 * 14 = 171.", "Let a * b = ab - 11. What is 13 * 14?")
    assert corrections("So 13 * 14 = 171.", "What is 13 * 14?") == [(13, "182")]


@pytest.mark.parametrize(
    ("text", "wrong", "right"),
    [
        ("16 eggs - 3 eggs - 4 eggs = 8 eggs", "8", "9"),
        ("She pays $2.50 x 12 = $32.", "32", "30"),
        ("3 * $1,200 = $3,800 in all.", "3,800", "3,600"),
        ("80,000 * 1.5 = 110,000", "110,000", "120,000"),
        (r"So $6 \times 7 = 44$.", "44", "42"),
        (r"\[ \frac{48}{2} = 22 \]", "22", "24"),
        ("It is $1.25 * 3 = $3.50.", "3.50", "3.75"),
        ("Total = (3 + 4) * 2 = 15, so we stop.", "15", "14"),
        ("3 * 4 + 2 = 12 + 2 = 16", "16", "14"),
        ("- 7 * 8 = 54", "54", "56"),
        ("1. **7 * 8 = 54**", "54", "56"),
        ("That is a total of 17 + 26 = 42 pens for 3 days.", "42", "43"),
        ("In 3 days he eats 3 * 14 = 48 nuts that he found in the old tree.", "48", "42"),
        ("20% * 50 = 12", "12", "10"),
        ("5 / 20 = 30%", "30", "25"),
        ("10 / 3 = 3.53", "3.53", "3.33"),
        ("60 miles/hour * 3 hours = 150 miles", "150", "180"),
        ("5 - 49 = -41", "-41", "-44"),
    ],
)
def test_any_notation_is_corrected_in_its_own_style(text, wrong, right):
    assert corrections(text) == [(text.rindex(wrong, text.rindex("=")), right)]


RIGHT = r"""
10 / 3 = 3.33 | 10 / 3 = 3 | 10 / 3 = 4 boxes | 17 / 5 = 3 remainder 2 | 17 / 5 = 3 R 2
1000 / 3 = 330 | 0.33 * 300 = 100 | 1 / 3 = 0.33... | about 49 * 21 = 1000
2 hours * 60 = 120 minutes | 1.5 hours = 90 minutes | 50 + 25 = $0.75 | 3 * 4 = 1 dozen
2 * 3 = 6 million | 500 * 4000 = 2 million | 90 + 45 = 2 hours 15 minutes | 30 + 90 = 2 hours
90 + 45 = 2 hours and 15 minutes | 2 hours + 30 minutes = 150 minutes | 3 feet * 2 = 72 inches
2 quarters + 3 dimes = 80 cents | 2 dogs + 3 birds = 14 legs | 2 dozen + 3 = 27
3 boxes * 2 = 72 eggs | 3 * 4 = 12 = 2 * 6 | 5k + 3k = 8000 | 3 quarters * 2 = $1.50
20% * 50 = 10 | 5 / 20 = 25% | 5/20 * 100 = 25% | 100 + 10% = 110 | $80 - 25% = $60 | 15% = 450
20% of 50 + 5 = 15 | 10 % 3 = 1 | 50% + 10% = 55%
2x + 3 * 4 = 20 | x - 3 + 2 = 7 | 2s + 16 = 32 | 3a + 2 = 11 | 2 x + 3 = 11 | 2x - 3 = 7
2x(3) = 12 | 3 + 4 = 2x | n + 1 + 2 = 9 | cost - 3 + 2 = 7 | 2y + 3y = 10 | 3 + 4 = 2 y
1 1/2 + 2 = 3.5 | 7 / 2 = 3 1/2 | 6 / 1/2 = 12 | 1/2 + 1/4 = 3/4 | 1½ + 2 = 3.5
9:30 + 45 = 10:15 | 11 + 3 = 2 pm | 11 + 3 = 2 p.m. | 9 - 5 = 8 hours | 10 + 5 = 3 o'clock
12/25/2020 + 7 = 1/1/2021 | March 28 + 5 = 2 April | 2-3 * 4 = 8-12 | pages 10-20 = 11 pages
7 + 8 = 3 (mod 12) | 7 + 8 = 3 \pmod{12} | Modulo 5, 3 + 4 = 2 | 101 + 11 = 1000
In base 8, 7 + 1 = 10 | 7 + 1 = 10 in base 8 | 7_8 + 1_8 = 10_8
3 * 4 + 2 = 12 + 2 = 14 | 3 * 4 = 12 + 2 = 14 | 16 eggs - 3 eggs - 4 eggs = 13 eggs - 4 eggs = 9
half of 10 + 2 = 7 | twice 3 + 4 = 10 | the square root of 9 + 7 = 4 | 3 more than 4 * 2 = 11
1,5 + 2 = 3,5 | 2,5 * 2 = 5 | 1.200 + 300 = 1.500 | 1 000 + 5 = 1005 | 500 + 500 = 1 000
3 + 4 == 8 | 3 + 4 != 8 | 3 + 4 <= 8 | 3 + 4 >= 6 | `3 + 4 = 8` | 7 // 2 = 3 | a[1 + 2] = 9
2 + 2 = 5 is false. | 13 * 4 = 53 does not hold. | It is not true that 13 * 4 = 53.
Is 2 + 2 = 5? | If 2 + 3 = 10, go on. | f(2 + 3) = 11 | \sqrt{9 + 7} = 4
3! + 2 = 8 | 6 * 4 = 4! | 2 * 4 = 2^3 | 2 * 7 = 2 (3 + 4) | 2 * 6 = 3 times 4 | √9 + 7 = 10
10 + 20 / 2 = 15 | Day 1 - 3 + 4 = 7 | 5 / 20 = 1 in 4 | 5 / 20 = 1 out of 4 | 3 * 4 = 3 rows of 4
2 * 3 = 2 \cdot 3 | 4 * 2 = 2 \sqrt{16} | 7 + 1/2 = 7 and a half | 3 · 4 = 1 Dutzend
They are $-11+50 = 39$ and $-11+2\cdot 50 = 89$. | 2/5 = 3/x | 1/7 = 0.\overline{142857}
"""


def test_right_or_doubtful_text_is_left_alone_without_a_question():
    assert [text for text in re.split(r" \| |\n", RIGHT.strip()) if corrections(text)] == []


@pytest.mark.parametrize("terms", range(38, 48))
def test_the_end_of_a_very_long_sum_is_not_taken_for_all_of_it(terms):
    for last in ("1", "12", "123", "1234", "12345"):
        total = terms * 17 + int(last)
        assert not has_false_equation(f"So {'17 + ' * terms}{last} = {total}.")


def test_a_huge_result_is_left_alone():
    assert not corrections(f"So 12 + 13 + 14 = {'9' * 400} pens.")


@pytest.mark.parametrize("end", ["", ".", " ", " eggs", ".\nThe rest goes on for a while."])
def test_only_a_sentence_that_has_just_ended_is_corrected(end):
    assert correction("13 * 4 = 53.\n") and correction("13 * 4 = 53" + end) is None


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 10**7), st.sampled_from("+-*/"), st.integers(1, 10**4))
def test_true_equations_are_never_flagged(a, sign, b):
    value = evaluate(f"{a} {sign} {b}")
    assert not has_false_equation(f"So {a:,} {sign} {b} = {float(value):,.2f} in all.")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"012 .,+-*/^=%$()x²٣", " + 1", "9" * 30]), max_size=12))
def test_odd_text_never_raises(parts):
    found = correction("".join(parts) + " = 7\n", "".join(parts))
    assert found is None or (found[0] > 0 and evaluate(found[1]) is not None)


@pytest.mark.parametrize("unit", ["9", "(", "=", "1,000", "1 + ", "= 1 a "])
def test_long_input(unit):
    assert correction(unit * 20_000 + " = 7\n", unit * 20_000) is None
    assert not has_false_equation("7 = " + unit * 20_000, unit * 20_000)
