"""Imports point one way."""

import ast
from pathlib import Path

from paths import ROOT

PACKAGE = ROOT / "gov"
# From the top down. A name may import those after it, and itself.
ORDER = """__main__ cli server viewer calibration evaluation data events reasoner custom tasks
    settings search kinds governors backends answers text util errors"""
RANKS = {name: rank for rank, name in enumerate(ORDER.split())}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_module_imports_a_layer_above_its_own():
    upward = [
        (path.name, name)
        for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}
        for name in imported(path)
        if name.startswith("gov.")
        and RANKS[name.split(".")[1]] < RANKS[Path(path.relative_to(PACKAGE).parts[0]).stem]
    ]
    assert upward == []


def test_the_core_knows_no_arithmetic():
    particular = ("gov.kinds.number", "gov.answers", "gov.text.arithmetic")
    core = ("search", "governors", "backends", "tasks/solve", "tasks/decompose")
    paths = [path for folder in core for path in (PACKAGE / folder).rglob("*.py")]
    assert len(paths) > 40
    assert [(p.name, n) for p in paths for n in imported(p) if n.startswith(particular)] == []
