"""Renders a trace as HTML, Markdown or Mermaid. A renderer reads nothing but the trace."""

from gov.viewer.markdown import to_markdown
from gov.viewer.mermaid import to_mermaid
from gov.viewer.page import to_html
from gov.viewer.reading import load_trace

__all__ = ["load_trace", "to_html", "to_markdown", "to_mermaid"]
