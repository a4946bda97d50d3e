"""Renders a trace as one HTML file that loads nothing from elsewhere."""

import base64
import hashlib
import json
from dataclasses import asdict
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, StrictUndefined

from gov.search.trace import Trace
from gov.viewer import wording
from gov.viewer.outline import Group, Line, outline

if TYPE_CHECKING:
    from gov.viewer.graded import Graded

_SCRIPTS = ("model.js", "tree.js", "map.js", "inspector.js", "controls.js")


def to_html(trace: Trace, graded: "Graded | None" = None) -> str:
    """Return the whole page. `graded` adds how an evaluation's methods did on the problem."""
    style = _asset("page.css")
    script = '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))
    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = jinja.from_string(_asset("page.html")).render(
        trace=trace,
        graded=graded,
        wording=wording,
        merged=sum(rejected.merged for rejected in trace.rejected),
        settings={name: _setting(value) for name, value in (trace.config | trace.backend).items()},
        data=_data(trace),
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
    )
    return wording.printable(page)


def _data(trace: Trace) -> dict[str, Any]:
    turns = {id(rejected): turn for turn, rejected in enumerate(trace.rejected)}
    return {
        "task": trace.task,
        "threshold": trace.config.get("entropy_threshold"),
        "path": trace.path,
        "order": [node.id for node in trace.nodes],
        "lines": [_line(line, turns) for line in outline(trace)],
        "nodeReasons": list(wording.NODE_REASONS.items()),
        "candidateReasons": list(wording.CANDIDATE_REASONS.items()),
    }


def _line(line: Line, turns: dict[int, int]) -> dict[str, Any]:
    if isinstance(line.item, Group):
        members = [asdict(member) | {"turn": turns[id(member)]} for member in line.item.members]
        return {"above": line.above, "why": line.item.why, "members": members}
    return dict(line.item) | {"above": line.above}


def _setting(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _asset(name: str) -> str:
    return files("gov.viewer").joinpath(name).read_text("utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
