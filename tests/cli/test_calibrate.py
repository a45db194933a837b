import json

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression

from brevox.cli import main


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
