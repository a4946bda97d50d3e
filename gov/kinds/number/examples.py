"""The default prompt."""

from gov.kinds.prompt import Example, Prompt

PROMPT = Prompt(
    system=(
        "Solve the problem step by step, one short step a line. "
        'End with a line that starts with "The answer is".'
    ),
    examples=(
        Example(
            question="A library has 6 shelves with 14 books on each. It lends out 19 books. "
            "How many books are left?",
            solution="The shelves hold 6 * 14 = 84 books.\n"
            "After lending, 84 - 19 = 65 books are left.\nThe answer is 65.",
        ),
        Example(
            question="The kettle is heavier than the pan, and the pan is heavier than the cup. "
            "Which is the lightest?\nOptions:\n(A) the pan\n(B) the cup\n(C) the kettle",
            solution="From heaviest to lightest, the order is kettle, pan, cup.\n"
            "The lightest is the cup, which is option (B).\nThe answer is (B).",
        ),
        Example(
            question="Mira cycles 18 km on Friday and half as far on Saturday. On Sunday she "
            "cycles 5 km more than on Saturday. How far does she cycle in all?",
            solution="On Saturday she cycles 18 / 2 = 9 km.\nOn Sunday she cycles 9 + 5 = 14 km.\n"
            "In all she cycles 18 + 9 + 14 = 41 km.\nThe answer is 41.",
        ),
    ),
)
