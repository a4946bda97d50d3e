"""`gov view`"""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from gov.errors import InputError
from gov.util.files import check_replaceable, head, write_whole

# How every page has begun, since the first release.
_PAGE = re.compile(rb"<!doctype html>.*require-trusted-types-for.* \xc2\xb7 gov</title>", re.DOTALL)


def view(
    trace: Annotated[
        Path, typer.Argument(help="A file that --json wrote, '-' for stdin, or a gov eval folder.")
    ],
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write one offline page; '-' for stdout.")
    ] = None,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid flowchart.")] = False,
    problem: Annotated[
        str | None, typer.Option(metavar="ID", help="Which problem of a gov eval folder.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="Whose attempt at that problem. [default: gov]")
    ] = None,
) -> None:
    """Show a saved tree in the terminal, as one HTML file, or as a Mermaid flowchart."""
    from gov.cli.show_trace import show_graded, show_trace
    from gov.cli.terminal import out, printable
    from gov.viewer import load_trace, to_html, to_mermaid
    from gov.viewer.graded import load_problem
    from gov.viewer.reading import read_trace

    if mermaid and str(html) == "-":
        raise InputError("--mermaid and --html - cannot share stdout")
    graded = None
    if os.path.isdir(trace):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        shown, graded = load_problem(trace, problem, method)
    elif problem is not None or method is not None:
        raise InputError(f"--problem and --method need an evaluation's folder, not {trace}")
    else:
        shown = read_trace(sys.stdin.buffer, "stdin") if str(trace) == "-" else load_trace(trace)

    if html is not None:
        save_page(html, to_html(shown, graded))
    if mermaid:
        sys.stdout.buffer.write(to_mermaid(shown).encode())
    elif html is None and graded:
        show_graded(shown, graded)
    elif html is None:
        out.print(printable(shown.question) + "\n", soft_wrap=True)
        show_trace(shown)


def save_page(path: Path, page: str) -> None:
    from gov.cli.terminal import err, printable

    if str(path) == "-":
        sys.stdout.buffer.write(page.encode())
    else:
        check_page_path(path)
        write_whole(path, page.encode())
        err.print(f"Wrote {printable(str(path))}", soft_wrap=True)


def check_page_path(path: Path) -> None:
    """Raise InputError if a page at `path` would replace anything but an earlier page."""
    check_replaceable(path, "page", lambda file: bool(_PAGE.match(head(file))))
