"""Faults that users of other toolkits met on installing. `.ci/install` tests the built wheel."""

import subprocess
import sys

import pytest
from cli.clips import ENROL, SAME, enter

from brevox.core.extras import import_extra

WITHOUT_EXTRAS = """
import sys
from brevox.core.extras import _PACKAGES
sys.modules.update({name: None for names in _PACKAGES.values() for name in names})
from brevox.cli import main
main()
"""


def run(*arguments):
    command = [sys.executable, "-c", WITHOUT_EXTRAS, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_row_26_the_base_commands_need_no_extra(tmp_path, monkeypatch):
    enter(tmp_path, monkeypatch)
    monkeypatch.setenv("BREVOX_STORE", "people.db")
    for line in (
        f"verify data/{ENROL} data/{SAME}",
        f"enrol ann data/{ENROL}",
        f"identify data/{SAME}",
        f"listen --speaker ann data/{SAME}",
        "speakers",
    ):
        done = run(*line.split())
        assert done.returncode == 0, done.stderr


def test_row_27_help_lists_the_commands_that_lack_their_extra():
    shown = run("--help").stdout
    assert "verify" in shown
    assert "(pip install '.[corpus]')" in shown


@pytest.mark.parametrize("command", ["train data -o model", "eval scores --key key"])
def test_row_27_a_missing_extra_is_named_in_one_line(command):
    done = run(*command.split())
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "pip install '.[corpus]'" in done.stderr


def test_row_27_another_missing_module_is_not_blamed_on_an_extra():
    with pytest.raises(ModuleNotFoundError):
        import_extra("no_such_package")
