import subprocess
import sys

import pytest

from brevox.core.extras import import_extra

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["scipy", "polars", "jinja2", "onnxruntime", "httptools"]))
from brevox.cli import main
main()
"""


def run(*arguments):
    command = [sys.executable, "-c", WITHOUT_EXTRAS, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_help_lists_the_commands_that_lack_their_extra():
    shown = run("--help").stdout
    assert "verify" in shown
    assert "(pip install '.[corpus]')" in shown


@pytest.mark.parametrize("command", ["train data -o model", "eval scores --key key"])
def test_a_missing_extra_is_named_in_one_line(command):
    done = run(*command.split())
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "pip install '.[corpus]'" in done.stderr


def test_another_missing_module_is_not_blamed_on_an_extra():
    with pytest.raises(ModuleNotFoundError):
        import_extra("no_such_package")
