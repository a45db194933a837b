import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from brevox.cli import main
from brevox.model.loading import BUILT_IN

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
ENROL, SAME, OTHER = (EXAMPLES / f"{name}.flac" for name in ("enrol", "same", "other"))


def run(*words):
    return CliRunner().invoke(main, ["verify", *map(str, words)])


def answer(*words):
    result = run(*words, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


def test_json_tells_the_speakers_apart():
    same, other = answer(ENROL, SAME), answer(ENROL, OTHER)
    assert same["llr"] > 0 > other["llr"]
    assert same["probability"] > 0.5 > other["probability"]
    assert same["decision"] != "different"
    assert other["decision"] != "same"
    assert {"enrol_seconds", "test_seconds", "model", "warnings", "test_snr_db"} <= set(same)


def test_options_move_the_threshold():
    found = answer(ENROL, SAME, "--prior", 0.2, "--max-error", 0.2)["threshold"]
    assert (found["same_above"], found["different_below"]) == pytest.approx((2.7726, 0), abs=1e-4)
    found = answer(ENROL, SAME, "--max-false-accept", 0.1)["threshold"]
    assert found["source"] == "max_false_accept"


def test_plain_output_is_a_few_lines_with_warnings_apart():
    result = run(ENROL, ENROL, ENROL)
    assert "times likelier from one speaker" in result.stdout.splitlines()[0]
    assert len(result.stdout.splitlines()) <= 6
    assert "same audio as an enrolment" in result.stderr
    assert "1 enrolment(s) repeat" in result.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--prior", "nan"], "prior must lie between 0 and 1"),
        (["--max-error", 5], "at most 0.5"),
        (["--max-false-accept", 1e-9], "the lowest it supports is"),
        (["--sex", "f"], "add --report"),
        (["--store", "speakers.db"], "goes with --speaker"),
        (["--speaker", "ann"], "takes one recording"),
    ],
)
def test_refusals_name_the_cause(words, cause):
    result = run(ENROL, SAME, *words)
    assert result.exit_code != 0
    assert result.stdout == ""
    assert cause in result.stderr


def test_one_recording_alone_is_told_what_is_missing():
    assert "give ENROL and TEST, or --speaker NAME and TEST" in run(ENROL).stderr


def test_enrolments_of_two_people_get_a_warning():
    assert "more than one person" in " ".join(answer(ENROL, OTHER, SAME)["warnings"])


def test_the_report_holds_the_hashes_and_leaves_json_clean(tmp_path):
    page = tmp_path / "case.html"
    assert answer(ENROL, SAME, "--report", page, "--sex", "f") == answer(ENROL, SAME)
    for path in (ENROL, SAME, BUILT_IN["default"]):
        assert hashlib.sha256(path.read_bytes()).hexdigest() in page.read_text("utf-8")


@pytest.mark.parametrize("victim", ["enrol", "test", "model"])
def test_the_report_never_replaces_an_input(tmp_path, victim):
    sources = {"enrol": ENROL, "test": SAME, "model": BUILT_IN["default"]}
    given = sources | {victim: shutil.copy(sources[victim], tmp_path / "input")}
    (link := tmp_path / "page.html").symlink_to(given[victim])
    result = run(given["enrol"], given["test"], "--model", given["model"], "--report", link)
    assert "is also an input" in result.stderr
    assert given[victim].read_bytes() == sources[victim].read_bytes()


def test_verifying_imports_nothing_slow():
    # So small an error rate is inconclusive, which brings in the advice as well.
    words = ["verify", str(ENROL), str(SAME), "--max-error", "1e-9", "--max-false-accept", "0.1"]
    code = (
        "import sys; from brevox.cli import main;"
        f"main({words!r}, standalone_mode=False);"
        f"main({words[:5]!r}, standalone_mode=False);"
        "print(*sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    modules = set(output.decode().splitlines()[-1].split())
    assert "brevox.model.advice" in modules
    assert not modules & {"scipy", "polars", "rich", "matplotlib", "jinja2"}


def test_verifying_draws_no_warning_from_a_library():
    words = ["-W", "error", "-m", "brevox", "verify", ENROL, SAME]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr


def test_a_channel_that_is_no_number_is_told_how_to_count():
    assert "count them from 0" in run(ENROL, SAME, "--channel", "left").stderr
