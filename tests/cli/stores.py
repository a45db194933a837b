"""A working folder whose default store is its own, for the store's commands."""

import json
import shlex

from cli.clips import enter
from click.testing import CliRunner

from brevox.cli import main

ENROL, SAME, OTHER = "data/ann/enrol.flac", "data/ann/same.flac", "data/bob/other.flac"


def run(line):
    return CliRunner().invoke(main, shlex.split(line))


def answer(line):
    result = run(f"{line} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def refusal(line):
    result = run(line)
    assert isinstance(result.exception, SystemExit), result.exception
    assert (result.exit_code > 0, result.stdout) == (True, "")
    return result.stderr


def enter_with_store(folder, monkeypatch):
    enter(folder, monkeypatch)
    monkeypatch.delenv("BREVOX_STORE", raising=False)
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: folder / "home")
