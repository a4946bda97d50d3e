import pytest
from hypothesis import given
from hypothesis import strategies as st

from gov.kinds.number.claims import claim
from gov.text.wording import wording


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("The farm has 1,200 + 300 = 1,500 hens.", "1200 + 300 = 1500.00"),
        ("3 x 4 = 12", r"$4 \times 3 = 12$"),
        ("Tom earns 3 * $4 = $<<3*4=12>>12.", "Step 2: 12 = 4 × 3"),
        ("2 + 3 * 4 = 14", "(4*3)+2=14"),
        (r"\frac{48}{2} = 24", "48 ÷ 2 = 24"),
        ("2x + 3 = 7", "3 + 2x = 7"),
        ("16 eggs - 3 eggs = 13 eggs", "Of her 16 eggs, 16 - 3 = 13 are left after 1 day."),
        ("She has (16 - 3 = 13) eggs.", "She has 16 - 3 = 13 (in all)."),
        ("Speed = 60 / 2 = 30 miles/hour", "Sie fährt 60 / 2 = 30 Meilen."),
        ("50 * 20% = 10", "20 / 100 * 50 = 10"),
    ],
)
def test_equal_equations_make_one_claim(a, b):
    assert claim(a) is not None
    assert len({claim(a), claim(b)}) == 1


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("12 - 5 = 7", "5 - 12 = 7"),
        ("2 + 2 = 4", "2 * 2 = 4"),
        ("(2 + 3) * 4 = 20", "2 + 3 * 4 = 20"),
        ("x = -7", "x = 7"),
        ("x = 5", "y = 5"),
        ("1 + 2 = 3", "1 + 2 = 3, and 3 * 2 = 6"),
    ],
)
def test_different_equations_make_different_claims(a, b):
    assert len({claim(a), claim(b), None}) == 3


@pytest.mark.parametrize(
    "text", ["", "The answer is 18.", "Anna is older.", "x <= 5", "x = 3 * price", "total = 5"]
)
def test_a_step_without_a_whole_equation_has_no_claim(text):
    assert claim(text) is None


@given(st.lists(st.sampled_from([*"019 .,/-+*^=$%()xA²٣\n", "two "]), max_size=14).map("".join))
def test_space_around_a_text_never_matters(text):
    assert (claim(text), wording(text)) == (claim(f"{text} "), wording(f" {text} "))


@pytest.mark.parametrize("unit", ["9", "(", "1+", "1,000", "one ", "a-", "<", " "])
def test_long_input(unit):
    assert claim(unit * 20_000 + "=7") != claim("1 = 8")
    assert wording(unit * 20_000 + "=7").symbols != wording("8").symbols
