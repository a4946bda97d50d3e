import json
import re
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gov.text import repair
from gov.text.arithmetic import evaluate
from gov.text.repair import correction

DATA = Path(__file__).parents[2] / "shared" / "data"


def first_correction(text):
    """Feed the text a character at a time, as a model might write it."""
    text += "\n"
    return next(filter(None, (correction(text[:end]) for end in range(len(text) + 1))), None)


def false_equations(text):
    """All that `correction` would find in a finished text."""
    text += "\n"
    signs = (sign.start() for sign in re.finditer("=", text))
    found = (repair._RESULT.match(text, at, at + 1 + repair._TAIL) for at in signs)
    return [wrong for result in found if result and (wrong := repair._check(text, result))]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("0.1 + 0.2", Fraction(3, 10)),
        ("2 + 3 * 4", 14),
        ("8 - 3 - 2", 3),
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2 ** -1", Fraction(1, 2)),
        ("$1,200 x 3", 3600),
        ("2(3 + 4)", 14),
        (r"\frac{1}{2} \times 6", 3),
        (r"2\frac{1}{2}", Fraction(5, 2)),
        *[(bad, None) for bad in ("", "1/0", "1 +", "(1", "1 2", "x", "9^9^9", "2^0.5", "abs(1)")],
        pytest.param("(" * 400 + "1" + ")" * 400, None, id="deep"),
        pytest.param("9" * 100_000, None, id="long"),
    ],
)
def test_evaluate(expression, value):
    assert evaluate(expression) == value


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
        ("3 * 4 + 2 = 12 + 2 = 15", "15", "14"),
        ("- 7 * 8 = 54", "54", "56"),
        ("1. **7 * 8 = 54**", "54", "56"),
        ("That is a total of 17 + 26 = 42 pens for 3 days.", "42", "43"),
        ("In 3 days he eats 3 * 14 = 44 nuts that he found in the old tree.", "44", "42"),
        ("20% * 50 = 12", "12", "10"),
        ("5 / 20 = 30%", "30", "25"),
        ("10 / 3 = 3.53", "3.53", "3.33"),
        ("60 miles/hour * 3 hours = 150 miles", "150", "180"),
        ("5 - 12 = -8", "-8", "-7"),
    ],
)
def test_false_equations_are_found_and_corrected(text, wrong, right):
    start = text.rindex(wrong, text.rindex("="))
    assert false_equations(text) == [first_correction(text)] == [(start, right)]
    assert not false_equations(text[:start] + right + text[start + len(wrong) :])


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
2 + 2 = 5 is false. | Is 2 + 2 = 5? | If 2 + 3 = 10, go on. | f(2 + 3) = 11 | \sqrt{9 + 7} = 4
3! + 2 = 8 | 6 * 4 = 4! | 2 * 4 = 2^3 | 2 * 7 = 2 (3 + 4) | 2 * 6 = 3 times 4 | √9 + 7 = 10
10 + 20 / 2 = 15 | Day 1 - 3 + 4 = 7 | 5 / 20 = 1 in 4 | 5 / 20 = 1 out of 4 | 3 * 4 = 3 rows of 4
2 * 3 = 2 \cdot 3 | 4 * 2 = 2 \sqrt{16} | 7 + 1/2 = 7 and a half | 3 · 4 = 1 Dutzend
"""


@pytest.mark.parametrize("text", [*re.split(r" \| |\n", RIGHT.strip()), "```\n3 + 4 = 8\n```"])
def test_right_or_doubtful_text_is_left_alone(text):
    assert false_equations(text) == []
    assert first_correction(text) is None


@pytest.mark.parametrize("text", ["3 * 4 = 1", "3 * 4 = 13.", "3 * 4 = 13 ", "3 * 4 = 13 eggs", ""])
def test_a_result_that_may_go_on_is_not_corrected_yet(text):
    assert correction(text) is None


def test_an_old_equation_is_not_corrected():
    assert correction("3 * 4 = 13.\nThe rest of the text goes on for a while.") is None


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 10**7), st.sampled_from("+-*/"), st.integers(1, 10**4))
def test_true_equations_are_never_flagged(a, sign, b):
    value = evaluate(f"{a} {sign} {b}")
    assert not false_equations(f"So {a:,} {sign} {b} = {float(value):,.2f} in all.")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text(alphabet="012 .,+-*/^=%$()x²٣", max_size=16))
def test_odd_text_never_raises(text):
    evaluate(text)
    assert all(start > 0 and right for start, right in false_equations(text + " = 7"))


@pytest.mark.parametrize("unit", ["9", "(", "=", "1,000", "1 + ", "= 1 a "])
def test_long_input(unit):
    assert false_equations(unit * 20_000 + " = 7") == []


@pytest.mark.skipif(not DATA.is_dir(), reason="the public benchmarks are absent")
@pytest.mark.parametrize(
    ("name", "field", "limit", "slips"),
    [
        ("gsm8k/train.jsonl", "answer", None, ["15.00", "6040"]),
        ("gsm8k/tune.jsonl", "answer", None, []),
        ("math500/test.jsonl", "solution", 100, []),
        ("aqua/test.json", "rationale", 100, ["78"]),
    ],
)
def test_only_real_slips_are_flagged_in_reference_solutions(name, field, limit, slips):
    lines = (DATA / name).read_text(encoding="utf-8").splitlines()[:limit]
    texts = [re.sub("<<.*?>>", "", json.loads(line)[field]) for line in lines]
    assert [right for text in texts for _, right in false_equations(text)] == slips
