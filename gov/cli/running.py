"""What `gov solve` and `gov decompose` share: the input, the progress line, Ctrl-C, the output."""

import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gov.cli.view import check_page_path, save_page
from gov.errors import InputError

if TYPE_CHECKING:
    from gov.reasoner import Reasoner
    from gov.search.trace import Trace

Text = Annotated[str | None, typer.Argument(help="Read from stdin if absent or '-'.")]
Html = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write the tree as one offline page.")
]
_LONGEST_INPUT = 2**24


def run(
    method: Callable[["Reasoner"], Callable[..., "Trace"]],
    given: str | None,
    settings: dict[str, Any],
    html: Path | None,
    show: Callable[["Trace"], None],
) -> None:
    """Bad input is refused before a model is loaded."""
    from gov.cli.terminal import err, one_line
    from gov.kinds.prompt import check_question
    from gov.reasoner import Reasoner
    from gov.search.events import Progress
    from gov.settings import load_settings

    text = _read_stdin(asked=given == "-") if given in (None, "-") else given or ""
    check_question(text)
    to_stdout = str(html) == "-"
    if html and not to_stdout:
        check_page_path(html)
    chosen = load_settings(**settings)
    if err.is_terminal and not chosen.remote.base_url:
        name = one_line(chosen.model)
        err.print(f"Loading {name} (a first run also downloads it and compiles kernels)")
    reasoner, cancel = Reasoner(**settings), threading.Event()

    def interrupt(*_: object) -> None:
        cancel.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second one stops at once

    before = signal.signal(signal.SIGINT, interrupt)
    with err.status("Searching") as status:

        def advance(progress: Progress) -> None:
            status.update(f"Searching: {progress.generated_tokens} tokens, {progress.nodes} nodes")

        trace = method(reasoner)(text, on_progress=advance, cancel=cancel)
    signal.signal(signal.SIGINT, before)
    if not to_stdout:
        show(trace)
    if html:
        from gov.viewer import to_html

        save_page(html, to_html(trace))
    raise typer.Exit(130 if cancel.is_set() else 0)


def print_json(trace: "Trace") -> None:
    print(trace.model_dump_json(ensure_ascii=True))


def one_output(html: Path | None, **flags: bool) -> None:
    chosen = [f"--{name}" for name, on in flags.items() if on] + ["--html -"] * (str(html) == "-")
    if len(chosen) > 1:
        raise InputError(f"{' and '.join(chosen)} cannot share stdout")


def _read_stdin(asked: bool) -> str:
    if sys.stdin.isatty() and not asked:
        raise InputError("give a question, as an argument or on stdin")
    raw = sys.stdin.buffer.read(_LONGEST_INPUT + 1)
    if len(raw) > _LONGEST_INPUT:
        raise InputError("the question is longer than any context: over 16 MB")
    return raw.decode("utf-8-sig", "surrogateescape")
