from fractions import Fraction

import pytest

from gov.text.arithmetic import evaluate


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
