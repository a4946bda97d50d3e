from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gov.text.steps import step_ends


@pytest.mark.parametrize(
    "marked",
    [
        "She has 3.\n|He has 4.\n\n|They have 7.\n",
        "She has 3.| He has 4.5 more.| Is that all?| Yes!",
        "She has 3.  \r\n|He has 4",
        "1. She has 3.\n|2. He has 4.",
        "1. She has 3.| 2. He has 4.",
        "- She has 3\n|- He has 4",
        "2 + 2 = 4\n|4 * 2 = 8",
        "Mr. Li meets Dr. J. Roe at 5 p.m. on Monday.| They talk.",
        "It is 5! = 120 ways.| So we pick option B.| It fits.",
        "The tallest is B.| Then comes A.| So B wins.",
        "她有3个。|他有4个！|一共7个。",
        "Step 1:\nShe has 3.\n|Step 2: He has 4.",
        "Step 1. She has 3.\n|Step 2. He has 4.",
        "Let's think step by step. She has 3.| He has 4.",
        "Sure! Let's break it down.\n\nShe has 3.\n|He has 4.",
        "## Setup\nShe has 3.\n\n|**Step 2: Add them**\n3 + 4 = 7",
        "1. **Find the cost**\n3 * 4 = 12\n|2. **Add the tax:**\n12 + 1 = 13",
        "We get\n$$\nx = 1. \\\\\ny = 2\n$$\nwhere x is even.\n|So we stop.",
        "We get:\n\\[\na = 1\n\nb = 2\n\\]\n|Then we stop.",
        "It costs $5.| He pays $6.| He gets $1.",
        "<think>\nShe has 3.\n|He has 4.",
        "\n\nShe has 3.\n|Step 2:",
    ],
)
def test_steps_end_at_the_bars(marked):
    text = marked.replace("|", "")
    assert [text[a:b] for a, b in pairwise([0, *step_ends(text)])] == marked.split("|")


@settings(derandomize=True, deadline=None)
@given(st.text(alphabet="aB1 .!:\n$\\[]*#。="))
def test_steps_cover_the_text_and_none_is_blank(text):
    ends = step_ends(text)
    assert ends[-1:] == ([len(text)] if text.strip() else [])
    assert all(text[a:b].strip() for a, b in pairwise([0, *ends]))


@pytest.mark.parametrize("unit", ["9", "(", "\\[", "\\begin{", ".", "\n ", "1. ", "$$"])
def test_long_input(unit):
    text = "a" + unit * 50_000
    assert step_ends(text)[-1] == len(text)
