"""`gov decompose`"""

import sys
from functools import partial
from typing import Annotated, Any

import typer

from gov.cli.options import Json, with_settings
from gov.cli.running import Html, Text, one_output, print_json, run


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
    from gov.cli.show_trace import show_trace
    from gov.search.trace import Trace
    from gov.viewer import to_markdown

    def print_markdown(trace: Trace) -> None:
        sys.stdout.buffer.write(to_markdown(trace).encode())

    one_output(html, json=json, markdown=markdown)
    show = print_json if json else print_markdown if markdown else show_trace
    run(lambda own: partial(own.decompose, plan_only=plan_only), task, settings, html, show)
