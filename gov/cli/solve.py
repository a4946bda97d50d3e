"""`gov solve`"""

import signal
import sys
import threading
from typing import Annotated, Any

import typer

from gov.cli.options import Json, with_settings
from gov.errors import InputError

_LONGEST_INPUT = 2**24


@with_settings
def solve(
    question: Annotated[
        str | None, typer.Argument(help="Read from stdin if absent or '-'.")
    ] = None,
    json: Json = False,
    **settings: Any,
) -> None:
    """Answer a question with a governed tree of thought."""
    from gov.cli.show_trace import show_trace
    from gov.cli.terminal import err, one_line
    from gov.reasoner import Progress, Reasoner
    from gov.search.prompt import check_question
    from gov.settings import load_settings

    text = _read_stdin(asked=question == "-") if question in (None, "-") else question or ""
    check_question(text)
    name = load_settings(**settings).model
    if err.is_terminal:
        err.print(f"Loading {one_line(name)} (a first run also downloads it and compiles kernels)")
    reasoner, cancel = Reasoner(**settings), threading.Event()

    def interrupt(*_: object) -> None:
        cancel.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second one stops at once

    before = signal.signal(signal.SIGINT, interrupt)
    with err.status("Searching") as status:

        def show(progress: Progress) -> None:
            status.update(f"Searching: {progress.generated_tokens} tokens, {progress.nodes} nodes")

        trace = reasoner.solve(text, on_progress=show, cancel=cancel)
    signal.signal(signal.SIGINT, before)
    if json:
        print(trace.model_dump_json(ensure_ascii=True))
    else:
        show_trace(trace)
    raise typer.Exit(130 if cancel.is_set() else 0)


def _read_stdin(asked: bool) -> str:
    if sys.stdin.isatty() and not asked:
        raise InputError("give a question, as an argument or on stdin")
    raw = sys.stdin.buffer.read(_LONGEST_INPUT + 1)
    if len(raw) > _LONGEST_INPUT:
        raise InputError("the question is longer than any context: over 16 MB")
    return raw.decode("utf-8-sig", "surrogateescape")
