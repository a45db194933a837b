import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from brevox.cli import main


def run(*arguments):
    return CliRunner().invoke(main, ["eval", *map(str, arguments)])


@pytest.fixture
def files(tmp_path):
    def write(scores, key):
        (tmp_path / "scores").write_text(scores)
        (tmp_path / "key").write_text(key)
        return tmp_path / "scores", "--key", tmp_path / "key"

    return write


@pytest.mark.parametrize(("name", "eer"), [("plda_scores", 5.652), ("cosine_scores", 15.604)])
def test_published_voxceleb_figures(shared, name, eer):
    found = json.loads(
        run(shared / "scores" / name, "--key", shared / "scores/key", "--json").stdout
    )
    assert 100 * found["eer_kaldi"] == pytest.approx(eer, abs=1e-3)
    assert found["targets"] + found["nontargets"] == 37_720


def test_json_is_strict_when_the_classes_separate(files):
    result = run(*files("a c -9\na b 4\n", "1 a b\n0 a c\n"), "--json", "--preset", "SRE08")
    found = json.loads(result.stdout, parse_constant=pytest.fail)
    assert (found["eer"], found["act_dcf"], found["r_mc"], found["preset"]) == (0, 0, None, "sre08")


def test_report_by_duration_with_intervals(files, tmp_path, rng):
    cuts = [(f"{s}-{d}", s, d) for s in "abcdef" for d in (1, 5)]
    rows = [f"{name},{speaker},{seconds}" for name, speaker, seconds in cuts]
    (tmp_path / "data.csv").write_text("\n".join(["id,speaker,seconds", *rows]))
    trials = [(f"{e}-5 {name}", e == s, d) for e in "abcdef" for name, s, d in cuts]
    llrs = [d * (same - 0.5) + rng.normal() for _, same, d in trials]
    scores = "".join(f"{pair} {llr}\n" for (pair, _, _), llr in zip(trials, llrs, strict=True))
    key = "".join(f"{same:d} {pair}\n" for pair, same, _ in trials)
    options = "--data", tmp_path / "data.csv", "--report", tmp_path / "r.html", "--json"
    short, long = json.loads(run(*files(scores, key), *options).stdout)["by_duration"]
    losses = [
        np.logaddexp(0, -llr) / 6 if same else np.logaddexp(0, llr) / 30
        for (_, same, d), llr in zip(trials, llrs, strict=True)
        if d == 1
    ]
    assert (short["band"], long["band"]) == ("1 s", "5 s")
    assert short["cllr"] == pytest.approx(sum(losses) / np.log(4))
    html, interval = (tmp_path / "r.html").read_text("utf-8"), short["intervals"]["cllr"]
    assert f"[{interval['low']:.3f}, {interval['high']:.3f}]" in html
    assert html.count("<svg") == 8


def test_only_a_report_needs_the_extra(files, tmp_path):
    program = "import sys; sys.modules['matplotlib'] = None; from brevox.cli import main; main()"
    command = [sys.executable, "-c", program, "eval", *files("a b 1\na c 0\n", "1 a b\n0 a c\n")]
    assert subprocess.run(command, capture_output=True).returncode == 0
    refused = subprocess.run([*command, "--report", tmp_path / "r"], capture_output=True, text=True)
    (line,) = refused.stderr.splitlines()
    assert ".[reports]" in line
