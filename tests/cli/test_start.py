"""What a short command does before and beside its work."""

import subprocess
import sys
from pathlib import Path

import pytest

import brevox
from brevox.core.errors import UnreadableAudio
from brevox.model.warming import while_warming

CLIPS = [Path(__file__).parents[2] / "examples" / f"{name}.flac" for name in ("enrol", "same")]


def printed(program, *arguments):
    command = [sys.executable, "-c", f"import sys; from brevox.cli import main; {program}"]
    return subprocess.check_output([*command, *arguments], text=True)


def test_help_names_the_whole_extra_of_a_command():
    shown = printed("sys.modules.update(polars=None, scipy=None); main()", "--help")
    lines = {line.split()[0]: line for line in shown.splitlines() if line}
    assert "'.[reports]'" in lines["study"]
    assert "'.[corpus]'" in lines["score"]


def test_verify_imports_nothing_that_only_corpora_need():
    shown = printed("main(standalone_mode=False); print(*sys.modules)", "verify", *CLIPS)
    assert not {"polars", "scipy", "loky", "brevox.core.cluster"} & set(shown.split())


def test_warming_changes_no_answer_and_no_refusal(monkeypatch, tmp_path):
    monkeypatch.setenv("BREVOX_THREADS", "2")
    expected, model = brevox.load().verify(*CLIPS).llr, brevox.load()
    found = while_warming(model.recipe, lambda: model.verify(*CLIPS))
    assert found.llr == pytest.approx(expected, abs=1e-4)
    with pytest.raises(UnreadableAudio, match="absent"):
        while_warming(model.recipe, lambda: model.verify(CLIPS[0], tmp_path / "absent.wav"))


def test_warming_builds_what_a_trial_would(monkeypatch):
    def built(model):
        stages = [model.recipe.backend, *(e.total_variability for e in model.recipe.extractors)]
        return [set(vars(stage)) for stage in stages]

    monkeypatch.setenv("BREVOX_THREADS", "2")
    used, warmed = brevox.load(), brevox.load()
    used.verify(*CLIPS)
    while_warming(warmed.recipe, lambda: None)
    assert built(warmed) == built(used) != built(brevox.load())
