"""`gov solve` and `gov decompose`, which each run one search and print its trace."""

import signal
import sys
import threading
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from gov.cli.options import Json, with_settings
from gov.cli.view import check_page_path, save_page
from gov.errors import InputError

Text = Annotated[str | None, typer.Argument(help="Read from stdin if absent or '-'.")]
Html = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write the tree as one offline page.")
]
_LONGEST_INPUT = 2**24


@with_settings
def solve(question: Text = None, json: Json = False, html: Html = None, **settings: Any) -> None:
    """Answer a question with a governed tree of thought."""
    _run("solve", question, settings, html, json)


@with_settings
def decompose(
    task: Text = None,
    plan_only: Annotated[
        bool, typer.Option("--plan-only", help="Stop at the plan, and execute no part.")
    ] = False,
    json: Json = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown instead.")] = False,
    html: Html = None,
    **settings: Any,
) -> None:
    """Split a task into parts while it is uncertain, run them, and integrate their results."""
    _run("decompose", task, settings, html, json, markdown, plan_only=plan_only)


def _run(
    method: Literal["solve", "decompose"],
    given: str | None,
    settings: dict[str, Any],
    html: Path | None,
    json: bool,
    markdown: bool = False,
    **options: Any,
) -> None:
    """Call a `Reasoner` method and print its trace. Bad input is refused before a model loads."""
    from gov.cli.show_trace import show_trace
    from gov.cli.terminal import err, one_line
    from gov.kinds.prompt import check_question
    from gov.reasoner import Reasoner
    from gov.search.events import Progress
    from gov.settings import load_settings
    from gov.viewer import to_html, to_markdown

    to_stdout = str(html) == "-"
    flags = {"--json": json, "--markdown": markdown, "--html -": to_stdout}
    if len(outputs := [flag for flag, on in flags.items() if on]) > 1:
        raise InputError(f"{' and '.join(outputs)} cannot share stdout")
    text = _read_stdin(asked=given == "-") if given in (None, "-") else given or ""
    check_question(text)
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

        trace = getattr(reasoner, method)(text, on_progress=advance, cancel=cancel, **options)
    signal.signal(signal.SIGINT, before)
    if json:
        print(trace.model_dump_json(ensure_ascii=True))
    elif markdown:
        sys.stdout.buffer.write(to_markdown(trace).encode())
    elif not to_stdout:
        show_trace(trace)
    if html:
        save_page(html, to_html(trace))
    raise typer.Exit(130 if cancel.is_set() else 0)


def _read_stdin(asked: bool) -> str:
    if sys.stdin.isatty() and not asked:
        raise InputError("give a question, as an argument or on stdin")
    raw = sys.stdin.buffer.read(_LONGEST_INPUT + 1)
    if len(raw) > _LONGEST_INPUT:
        raise InputError("the question is longer than any context: over 16 MB")
    return raw.decode("utf-8-sig", "surrogateescape")
