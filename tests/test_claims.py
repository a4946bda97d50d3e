import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gov.text.claims import claim

LINES = (Path(__file__).parent / "cases/distinctness.jsonl").read_text("utf-8").splitlines()
LEFT_TO_COSINE = {"same numbers, other subject", "different subtasks"}
CASES = [case for case in map(json.loads, LINES) if case["kind"] not in LEFT_TO_COSINE]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_model_labelled_cases(case):
    assert (claim(case["a"]) == claim(case["b"])) is case["duplicate"]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("It costs $1,200.00.", "It costs one thousand two hundred dollars."),
        ("3 x 4 = 12", r"$4 \times 3 = 12$"),
        ("3 times 4 is 12.", "12 = 4 × 3"),
        ("2 + 3 * 4 = 14", "(4*3)+2=14"),
        (r"\frac{48}{2} = 24", "48 ÷ 2 = 24"),
        ("2x + 3 = 7", "3 + 2x = 7"),
        ("16 eggs - 3 eggs = 13 eggs", "Of her 16 eggs, 16 - 3 = 13 are left after 1 day."),
        ("She has (16 - 3 = 13) eggs.", "She has 16 - 3 = 13 (in all)."),
        ("1. She has 5 pens.", "Step 2: She has five pens."),
        ("The answer is (B).", "So option b fits."),
        ("It isn't even.", "It is not even."),
        ("It is false.", "It is not true."),
        ("Anna is older than Ben.", "so anna is OLDER than ben"),
        ("The owl is left of the jay.", "So the owl sits to the left of the jay."),
        ("The answer is a prime.", "It is a prime."),
        ("Send the invitations to the guests.", "Mail out invitations."),
        ("Back up the database before the migration.", "Make a database backup before migrating."),
        ("Book one of the venues.", "Book a venue."),
    ],
)
def test_agree(a, b):
    assert claim(a) == claim(b)
    assert hash(claim(a)) == hash(claim(b))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("12 - 5 = 7", "5 - 12 = 7"),
        ("2 + 2 = 4", "2 * 2 = 4"),
        ("(2 + 3) * 4 = 20", "2 + 3 * 4 = 20"),
        ("It is -7.", "It is 7."),
        ("It is 1.5.", "It is 15."),
        ("It is 20%.", "It is 20."),
        ("x < 5", "x > 5"),
        ("x = 5", "y = 5"),
        ("The answer is A.", "The answer is B."),
        ("Yes.", "No."),
        ("He has 3 more.", "He has 3 fewer."),
        ("Anna is older than Ben.", "Anna is younger than Ben."),
        ("Zorn is older than Quill.", "Quill is older than Zorn."),
        ("Zorn helped Quill.", "Quill helped Zorn."),
        ("Alice passes the ball to Bob.", "Bob passes the ball to Alice."),
        ("The owl is left of the jay.", "The owl is right of the jay."),
        ("The owl is left of the jay.", "The jay is left of the owl."),
        ("Turn left.", "Turn right."),
        ("Fly from Oslo to Rome.", "Fly from Rome to Oslo."),
        ("Test before the release.", "Test after the release."),
        ("Anna has 3 and Ben has 5.", "Anna has 5 and Ben has 3."),
        ("答案是18", "答案是19"),
    ],
)
def test_disagree(a, b):
    assert claim(a) != claim(b)


PIECES = [*"019 .,/-+*^=$%()xA²٣\n", "Anna ", " than ", "two ", "not ", " from ", " to "]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_letter_case_never_matters(text):
    assert claim(text) == claim(text.upper()) == claim(text.lower())


@pytest.mark.parametrize("unit", ["9", "(", "1+", "1,000", "than ", "one ", " "])
def test_long_input(unit):
    assert claim(unit * 20_000 + "=7") != claim("8")
