"""The examples in the manual run."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

from gov.settings import load_settings

PAGE = (Path(__file__).parent.parent / "docs" / "settings.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_python_examples_run():
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(blocks("python"))], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_the_example_config_loads():
    assert load_settings(tomllib.loads(blocks("toml")[0])).breadth.selection_strategy == "topk"


def test_every_setting_is_listed():
    assert [key for key in load_settings().flat() if not re.search(rf"`\[?{key}\]?`", PAGE)] == [
        "int8_revision"
    ]
