"""Check a solution to the Game of 24."""

import re
from collections.abc import Sequence

from gov.answers.cleaning import MAX_LENGTH
from gov.answers.statements import statements
from gov.text.arithmetic import evaluate, plain, tokenize
from gov.text.steps import without_marker
from gov.text.thinking import visible

_EXPRESSION = re.compile(r"[-+*/^()\[\]{}\d ]++(?:\.\d[-+*/^()\[\]{}\d ]*+)*+")


def solves_24(model_output: str, numbers: Sequence[int]) -> bool:
    """Say whether the stated expression makes 24 from exactly `numbers` with `+ - * /`.

    That is the last stated answer that holds an expression, or else the last line that does.
    """
    text = visible(model_output)
    lines = reversed(text[-4 * MAX_LENGTH :].splitlines())
    for stated in (*(statement.text for statement in statements(text)), *lines):
        runs = [
            run
            for run in _EXPRESSION.findall(plain(without_marker(stated)))
            if re.search(r"\d.*[-+*/^].*\d", run)
        ]
        if runs:
            expression = max(runs, key=lambda run: len(re.findall(r"\d+", run)))
            used = sorted(token for token in tokenize(expression) if token[-1].isdigit())
            allowed = "^" not in expression and used == sorted(map(str, numbers))
            return allowed and evaluate(expression) == 24
    return False
