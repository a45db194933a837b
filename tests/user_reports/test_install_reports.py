"""Faults that users of other toolkits met on installing. `.ci/install` tests the built wheel."""

import subprocess
import sys

import pytest
from cli.clips import ENROL, EXAMPLES, SAME, enter
from service.serving import serving
from user_reports.doors import Service

from brevox.core.extras import _PACKAGES, import_extra

WITHOUT_EXTRAS = """
import sys
from brevox.core.extras import _PACKAGES
sys.modules.update({name: None for names in _PACKAGES.values() for name in names})
"""
COMMAND = "from brevox.cli import main; main()"


def run(*arguments, code=COMMAND):
    command = [sys.executable, "-c", WITHOUT_EXTRAS + code, *arguments]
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


def test_row_26_nor_does_the_library():
    code = "import brevox; print(brevox.load().verify(*sys.argv[1:]).llr)"
    done = run(EXAMPLES / "enrol.flac", EXAMPLES / "same.flac", code=code)
    assert float(done.stdout) > 0


def test_row_26_the_service_needs_no_extra_but_its_own(tmp_path, monkeypatch):
    for extra in _PACKAGES.keys() - {"service"}:
        for name in _PACKAGES[extra]:
            (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with serving(tmp_path) as server:
        assert Service(server).verify(EXAMPLES / "enrol.flac", EXAMPLES / "same.flac")["llr"] > 0


def test_row_27_the_library_names_a_missing_extra_on_first_use():
    done = run(code="import brevox; print('imported'); brevox.train")
    assert done.stdout.strip() == "imported"
    assert "pip install '.[corpus]'" in done.stderr.splitlines()[-1]


def test_row_27_help_lists_the_commands_that_lack_their_extra():
    shown = run("--help").stdout
    assert "verify" in shown
    assert "(pip install '.[corpus]')" in shown


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train data -o model", "corpus"),
        ("eval scores --key key", "corpus"),
        ("serve --port 0", "service"),
    ],
)
def test_row_27_a_missing_extra_is_named_in_one_line(command, extra):
    done = run(*command.split())
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert f"pip install '.[{extra}]'" in done.stderr


def test_row_27_another_missing_module_is_not_blamed_on_an_extra():
    with pytest.raises(ModuleNotFoundError):
        import_extra("no_such_package")
