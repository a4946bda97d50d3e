"""Imports point one way."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "gov"
# From the top down. A name may import those after it, and itself.
ORDER = """__main__ cli server viewer evaluation events reasoner scale loading custom decomposition
    solving settings search governors backends data answers text validated files errors"""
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
