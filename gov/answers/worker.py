"""The math-verify process: reads `[a, b]` as a line of JSON, and writes 1 if equal or else 0.

It ends when its input closes. If the parent dies during a comparison, an alarm ends it.
"""

import contextlib
import importlib
import json
import re
import signal
import sys
from typing import Any

_ALARM_SECONDS = 10
_MEMORY_BYTES = 4 << 30


def _forbid_eval() -> None:
    """SymPy reads strings with `eval`, and the LaTeX parser hands it pieces of the answer."""
    sympy = importlib.import_module("sympy")
    parser: Any = importlib.import_module("sympy.parsing.sympy_parser")

    def refuse(*_: object, **__: object) -> None:
        raise ValueError("answers are never evaluated as Python")

    def numeral(text: str, *_: object, **__: object) -> object:
        if re.fullmatch(r"-?\d+(?:/\d+)?", text):
            return sympy.Rational(text)
        return sympy.Symbol(text) if text.isalpha() else sympy.Float(text)

    parser.eval_expr, parser.parse_expr = refuse, numeral


def _equal(a: str, b: str) -> bool:
    library = importlib.import_module("math_verify")
    latex = [library.LatexExtractionConfig()]
    x, y = (
        library.parse(f"$\\boxed{{{text}}}$", latex, "no_fallback", parsing_timeout=None)
        for text in (a, b)
    )
    if not any(library.verify(*pair, timeout_seconds=None) for pair in ((x, y), (y, x))):
        return False
    # Its tolerance is absolute, so that all tiny numbers would be equal.
    if all(getattr(side[0], "is_number", False) for side in (x, y)) and "%" not in a + b:
        p, q = x[0].doit().evalf(), y[0].doit().evalf()
        return bool(p == q or abs(p - q) <= 1e-5 * abs(p) + 1e-100)
    return True


def main() -> None:
    """Serve comparisons until the input closes."""
    with contextlib.suppress(ImportError, OSError, ValueError):
        resource = importlib.import_module("resource")
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    replies, sys.stdout = sys.stdout, sys.stderr
    importlib.import_module("math_verify")
    _forbid_eval()
    # With no handler the signal kills the process even inside one long integer operation.
    alarm = getattr(signal, "alarm", lambda seconds: 0)
    for line in sys.stdin:
        alarm(_ALARM_SECONDS)
        try:
            verdict = _equal(*json.loads(line))
        except Exception:  # SymPy raises all kinds on odd input, and all mean "not shown equal"
            verdict = False
        alarm(0)
        print(int(verdict), file=replies, flush=True)


if __name__ == "__main__":
    main()
