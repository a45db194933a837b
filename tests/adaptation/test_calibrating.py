from dataclasses import replace

import numpy as np
import pytest
from adaptation.domains import away, home, measure, model, trial_llrs, unlabelled

import brevox
from brevox.adaptation import adapt, calibrate
from brevox.adaptation.trust import drift
from brevox.core.embeddings import Qualities
from brevox.model.durations import needs_durations_to_score


@pytest.mark.parametrize("kind", ["joint", "plda", "kaldi"])
def test_ten_speakers_serve_both_steps(kind, tmp_path):
    given, others = away(10, 1), away(30, 2)
    adapt(unlabelled(given), model(kind)).model.save(tmp_path / "adapted")
    done = calibrate(given, brevox.load(tmp_path / "adapted"))
    done.model.save(tmp_path / "both")
    found = measure(brevox.load(tmp_path / "both"), others)
    assert found.c_mc < 0.05
    assert done.shared_sessions == 30
    assert done.cllr_after.value == pytest.approx(found.cllr, abs=0.15)
    assert (done.cllr_before is None) == (kind == "kaldi")


def test_holding_out_the_adaptation_speakers_keeps_impostors_down():
    given, others = away(10, 1), away(30, 2)
    adapted = adapt(unlabelled(given), model("plda")).model
    fair = calibrate(given, adapted).model
    adapted.recipe.calibrator.origin_ = None
    naive = calibrate(given, adapted).model
    assert measure(fair, others).cllr < measure(naive, others).cllr - 0.01


def test_two_speakers_barely_move_the_calibration_and_fifty_decide():
    others = away(30, 2)
    before = trial_llrs(model("joint"), others)[0]
    few, many = (calibrate(away(speakers, 1), model("joint")) for speakers in (2, 50))
    moves = [drift(before, trial_llrs(done.model, others)[0]) for done in (few, many)]
    assert moves[0] < 0.35 * moves[1]
    assert measure(many.model, others).c_mc < 0.03 < 0.1 < measure(model("joint"), others).c_mc
    assert few.cllr_after is None
    assert many.cllr_after.high < many.cllr_before.value


def test_the_support_is_that_of_the_new_speakers():
    done = calibrate(away(10, 1), model("joint"), source="Ten callers")
    support = done.model.support
    assert (support.population.groups, support.population.recordings) == ({"": 10}, 30)
    assert support.population.description == "Ten callers"
    assert len(set(support.validation.enrol_speakers)) == 10
    assert (done.bounds.lowest, done.bounds.highest) == pytest.approx((-np.log(31), np.log(46)))
    assert done.lowest_false_accept >= 1 - 0.05 ** (1 / 45)
    assert "--max-error" in done.describe()


def test_speakers_who_agree_with_the_model_keep_its_bounds():
    done = calibrate(home(10, 1), model("joint"))
    assert done.confirmed
    assert done.bounds == model("joint").support.bounds


def test_calibrating_again_starts_from_the_last_result():
    first, others = calibrate(away(30, 1), model("joint")).model, away(30, 2)
    assert measure(calibrate(away(2, 3), first).model, others).c_mc < 0.05


def test_an_imported_model_is_calibrated_without_durations():
    given, others = (
        replace(e, qualities=Qualities(np.ones(len(e)))) for e in (home(10, 1), home(30, 2))
    )
    calibrated = calibrate(given, model("kaldi")).model
    assert not needs_durations_to_score(calibrated)
    assert calibrated.prepare(others).familiarity.mean() > 0.97
    assert measure(calibrated, others).c_mc < 0.05


@pytest.mark.parametrize(
    ("given", "kind", "message"),
    [
        (unlabelled(away(10, 1)), "joint", "at least 2 labelled speakers"),
        (home(100, 0), "joint", "new to the model, and found 0"),
        (away(3, 1), "kaldi", "at least 4 labelled speakers"),
        (away(10, 1, sessions=1), "joint", "two or more sessions"),
        (
            replace(away(10, 1), speakers=(np.arange(150) % 10).astype(str)),
            "joint",
            "check the speaker labels",
        ),
    ],
)
def test_refusals(given, kind, message):
    with pytest.raises(brevox.InputError, match=message):
        calibrate(given, model(kind))
