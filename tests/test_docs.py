"""The examples in the manual run."""

import re
import subprocess
import sys
import tomllib

import pytest
from paths import ROOT

from gov.settings import load_settings

DOCS = ROOT / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["settings.md", "own-search.md", "decomposition.md"])
def test_the_python_examples_run(page, tmp_path):
    program = "\n".join(blocks(page, "python"))
    assert program
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr


def test_the_example_config_loads():
    config = tomllib.loads(blocks("settings.md", "toml")[0])
    assert load_settings(config).breadth.selection_strategy == "topk"


def test_every_setting_is_listed():
    manual = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    assert [key for key in load_settings().flat() if not re.search(rf"`\[?{key}\]?`", manual)] == []
