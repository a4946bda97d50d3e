"""`gov solve`"""

from typing import Any

from gov.cli.options import Json, with_settings
from gov.cli.running import Html, Text, one_output, print_json, run


@with_settings
def solve(question: Text = None, json: Json = False, html: Html = None, **settings: Any) -> None:
    """Answer a question with a governed tree of thought."""
    from gov.cli.show_trace import show_trace

    one_output(html, json=json)
    show = print_json if json else show_trace
    run(lambda reasoner: reasoner.solve, question, settings, html, show)
