import json

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression

from brevox.calibration import Logistic, Qmf
from brevox.cli import main
from brevox.formats import model_file


def run(line):
    return CliRunner().invoke(main, ["calibrate", *line.split()])


@pytest.fixture
def system(tmp_path, monkeypatch, rng):
    """Files of scores that drift with duration, and the arrays behind them."""
    monkeypatch.chdir(tmp_path)
    seconds = rng.uniform(1, 30, 60)
    enrol, test = np.triu_indices(60, 1)
    same = enrol % 6 == test % 6
    scores = 2.0 * same + rng.normal(size=len(same)) + np.log(seconds[enrol] / seconds[test]) ** 2
    files = {
        "utt2dur": [f"u{k} {value}" for k, value in enumerate(seconds)],
        "scores": [f"u{e} u{t} {s}" for e, t, s in zip(enrol, test, scores, strict=True)],
        "key": [f"{y:d} u{e} u{t}" for e, t, y in zip(enrol, test, same.tolist(), strict=True)][
            ::-1
        ],
    }
    files["others"] = files["scores"][:50]
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines))
    return scores, same, np.stack([seconds[enrol], seconds[test]])


@pytest.mark.parametrize(("data", "method"), [("", "logistic"), ("--data utt2dur", "qmf")])
def test_a_saved_calibration_matches_scikit_learn(system, data, method):
    scores, same, seconds = system
    e, t = np.log(seconds / seconds.mean())
    terms = np.column_stack([scores, (e + t) ** 2, (e - t) ** 2] if data else [scores])
    oracle = LogisticRegression(C=1e9, class_weight="balanced", tol=1e-9).fit(terms, same)
    summary = json.loads(run(f"fit scores --key key {data} -o saved --json").stdout)
    assert summary["method"] == method
    assert summary["cllr_after"] < summary["cllr_before"]
    assert run(f"apply others --calibration saved {data} -o llrs").exit_code == 0
    assert np.loadtxt("llrs", usecols=2) == pytest.approx(
        oracle.decision_function(terms[:50]), abs=1e-3
    )


@pytest.mark.usefixtures("system")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("apply others --calibration saved -o out", "give them with --data"),
        ("fit scores --key key --method qmf -o out", "give them with --data"),
        ("apply others --calibration key -o out", "not a brevox model file"),
        ("apply others --calibration saved --data utt2dur -o others", "also an input"),
    ],
)
def test_refusals(tmp_path, line, message):
    assert run("fit scores --key key --data utt2dur -o saved").stdout.startswith("qmf: w0 = ")
    result = run(line)
    assert (result.exit_code, (tmp_path / "out").exists()) == (1, False)
    assert message in result.stderr


@pytest.mark.usefixtures("system")
@pytest.mark.parametrize(
    "damaged",
    [
        Logistic(coefficients_=np.ones(3)),
        Logistic(coefficients_=np.ones(0)),
        Logistic(coefficients_=np.ones((2, 1))),
        Logistic(coefficients_=np.array([0, np.nan])),
        Qmf(coefficients_=np.ones(2)),
        Qmf(coefficients_=np.ones(4), reference_seconds_=0),
    ],
    ids=["long", "empty", "matrix", "NaN", "short", "no duration"],
)
def test_a_damaged_calibration_is_refused(tmp_path, damaged):
    model_file.save("saved", damaged)
    result = run("apply others --calibration saved --data utt2dur -o out")
    assert (result.exit_code, (tmp_path / "out").exists()) == (1, False)
    [line] = result.stderr.splitlines()
    assert "saved is not a usable calibration" in line
