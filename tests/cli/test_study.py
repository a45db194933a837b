import re

import pytest
from click.testing import CliRunner
from studies.corpora import write_manifest

from brevox.cli import main
from brevox.recipe import read_recipe
from brevox.studies import Results


def run(*arguments):
    return CliRunner().invoke(main, ["-q", "study", *map(str, arguments)])


@pytest.fixture(scope="module")
def study(shared, tmp_path_factory):
    """The arguments, the folder and the printed answer of one small study."""
    folder = tmp_path_factory.mktemp("study")
    train = write_manifest(folder / "train.csv", shared / "speech/train", 24, 20)
    evaluation = write_manifest(folder / "eval.csv", shared / "speech/eval", 10, 20)
    arguments = train, "--eval", evaluation, "--quick", "--durations", "2,5,40"
    result = run(*arguments, "-o", folder / "out")
    assert result.exit_code == 0, result.output
    return arguments, folder / "out", result.stdout


def test_every_experiment_is_measured(study):
    results = Results.read(study[1] / "results.json")
    mapped, weighted = results.ben_kheder, results.hong
    assert (results.train.speakers, results.evaluation.recordings) == (24, 20)
    assert list(mapped.table_1) == ["Full", "5 s", "2 s"]
    assert list(mapped.table_1["5 s"]) == ["Full", "5 s", "2 s", "Mixed"]
    assert list(mapped.table_3) == ["No mapping", "5 s", "2 s", "Mixed"]
    assert mapped.support["Full"].targets == 10
    assert mapped.support["Full"].within_rank == 24
    assert list(weighted.table_2) == ["Full", "5 s", "2 s", "Pooled"]
    assert list(weighted.figure_1) == ["Cosine", "G-PLDA", "Modified prior"]
    assert 4 <= weighted.calibration_speakers <= 12
    best = next(iter(results.comparison.eers.values()))["Pooled"]
    assert best.low < best.value < 0.35
    assert results.gaps["Comparison, tests of 40 s"] == "no recording has more than 40 s of speech"


def test_the_page_opens_with_the_answer_and_fetches_nothing(study):
    _, out, printed = study
    page = (out / "report.html").read_text()
    assert page.index(printed.splitlines()[0]) < page.index("<table")
    assert "No recording has more than 40 s of speech" in page
    assert page.count("<svg") == 9
    assert not re.search(r'(src|href)="(?!#|data:)', page)
    assert read_recipe(out / "best.toml").training.cuts.seconds == (2, 5, 40)


def test_a_second_run_adds_nothing_to_the_cache_and_agrees(study, tmp_path):
    arguments, out, _ = study
    before = {file: file.stat().st_mtime_ns for file in (out / "cache").iterdir()}
    assert run(*arguments, "-o", tmp_path, "--cache", out / "cache").exit_code == 0
    assert {file: file.stat().st_mtime_ns for file in (out / "cache").iterdir()} == before
    assert (tmp_path / "results.json").read_text() == (out / "results.json").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "speaker(s) are in both TRAIN and EVAL"),
        (["--where", "sex=x"], "is left with sex=x"),
        (["--durations", "five"], "such as 2,5,10"),
    ],
)
def test_refusals_name_the_cause(shared, tmp_path, options, cause):
    manifest = shared / "speech/eval/recordings.csv"
    result = run(manifest, "--eval", manifest, "-o", tmp_path, *options)
    assert result.exit_code != 0
    assert cause in result.stderr
