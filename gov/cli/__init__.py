"""The `gov` command. Each command imports what it needs when it runs, so help is instant."""

import io
import os
import sys
from contextlib import suppress
from typing import cast

import typer

from gov.cli.evaluate import calibrate, evaluate
from gov.cli.search import decompose, solve
from gov.cli.serve import serve
from gov.cli.view import view
from gov.errors import InputError

app = typer.Typer(
    help="Govern a local language model's reasoning tree.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(solve)
app.command()(decompose)
app.command("eval")(evaluate)
app.command()(calibrate)
app.command()(view)
app.command()(serve)


def main() -> None:
    for library in ("TRANSFORMERS", "HF_HUB"):  # their advice would bury our one-line errors
        os.environ.setdefault(f"{library}_VERBOSITY", "error")
    # A pipe's own encoding, on Windows above all, cannot hold a tree's lines or a model's text.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    try:
        status = app(prog_name="gov", standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        status = 1
    except (InputError, OSError, typer.TyperException) as error:
        from gov.cli.terminal import printable

        message = error.format_message() if hasattr(error, "format_message") else str(error)
        lines = message if not sys.argv[1:] else f"gov: {' '.join(printable(message).split())}"
        with suppress(OSError):
            print(lines, file=sys.stderr)
        status = 2
    try:
        sys.stdout.flush()
    except OSError:  # Python would try the unwritten output again at exit, and print a traceback
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
