"""Runs the `gov` command in this process."""

import sys

import pytest

from gov.cli import main


def run_gov(capsys, *args):
    """Return the exit status, stdout and stderr."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as exited:
        patch.setattr(sys, "argv", ["gov", *map(str, args)])
        main()
    return exited.value.code or 0, *capsys.readouterr()
