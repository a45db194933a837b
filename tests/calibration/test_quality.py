from dataclasses import replace

import numpy as np
import pytest
from model.supports import random_sides, side

from brevox.calibration import Logistic, QualityAware
from brevox.calibration.quality import _offsets_and_scales
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.metrics import cllr


def drifting_trials(rng, count):
    """Scores, labels and sides, and the true LLRs that a scale and an offset have hidden."""
    is_target = np.arange(count) % 2 == 0
    enrol, test = random_sides(rng, count), random_sides(rng, count)
    length = np.log(enrol.seconds * test.seconds / 16)
    mean = 3 * np.exp(0.2 * length)
    llrs = np.where(is_target, mean, -mean) + np.sqrt(2 * mean) * rng.normal(size=count)
    offset = 2.0 * (enrol.bandwidth_hz != test.bandwidth_hz)
    return ((llrs - offset) / (2 + 0.3 * length), is_target, enrol, test), llrs


@pytest.fixture(scope="module")
def fitted():
    return QualityAware().fit(*drifting_trials(np.random.default_rng(1), 20_000)[0])


def test_recovers_a_scale_and_offset_that_follow_the_qualities(rng, fitted):
    trials, truth = drifting_trials(rng, 20_000)
    scores, is_target, *sides = trials
    llrs, best = fitted.transform(scores, *sides), cllr(truth, is_target)
    assert np.median(np.abs(llrs - truth)[np.abs(truth) < 4]) < 0.2
    assert cllr(llrs, is_target) < best + 0.005
    assert cllr(Logistic().fit(*trials).transform(scores), is_target) > best + 0.03


def test_is_symmetric_and_independent_of_the_batch(rng, fitted):
    scores, _, enrol, test = drifting_trials(rng, 50)[0]
    llrs = fitted.transform(scores, enrol, test)
    assert fitted.transform(scores, test, enrol) == pytest.approx(llrs)
    assert fitted.transform(scores[:1], enrol[:1], test[:1]) == pytest.approx(llrs[:1])


@pytest.mark.parametrize("enrol", [side(0.01, 500, -20), side(3), side(1e4, 24e3, 120)])
@pytest.mark.parametrize("test", [side(0.01, 500, -20), side(3)])
def test_rises_with_the_score_even_far_from_training(fitted, enrol, test):
    scores, rows = np.linspace(-100, 100, 801), np.zeros(801, int)
    assert np.diff(fitted.transform(scores, enrol[rows], test[rows])).min() > 0


def test_speakers_who_change_get_no_confident_wrong_answers(rng):
    def draw(count):
        is_target = np.arange(count) % 2 == 0
        means = np.where(is_target, np.where(rng.random(count) < 0.04, -4, 8), -8)
        sides = [Qualities(rng.uniform(2, 20, count)) for _ in range(2)]
        return means + 4 * rng.normal(size=count), is_target, *sides

    calibrator = QualityAware().fit(*draw(20_000))
    scores, is_target, *sides = draw(40_000)
    llrs = calibrator.transform(scores, *sides)
    confident = llrs < -4.6
    assert confident[is_target].mean() < 1.5 * np.exp(-4.6) * confident[~is_target].mean()
    assert (llrs[~is_target] > 4.6).mean() < 0.01


def test_survives_constant_qualities_and_separable_scores(rng):
    is_target, sides = np.arange(200) % 2 == 0, [Qualities(np.full(200, 3.0))] * 2
    scores = 10.0 * is_target + rng.normal(size=200)
    llrs = QualityAware().fit(scores, is_target, *sides).transform(scores, *sides)
    assert ((llrs > 0) == is_target).all()


def test_needs_the_qualities_it_was_trained_with(fitted):
    with pytest.raises(InputError, match="quality-aware"):
        fitted.transform([1.0])
    with pytest.raises(InputError, match="bandwidth_hz"):
        fitted.transform([1.0], Qualities(np.ones(1)), Qualities(np.ones(1)))


def crowded_trials(rng, count):
    """Trials in which a crowded voice's scores are too high, and the true LLRs."""
    is_target = np.arange(count) % 2 == 0
    sides = [
        replace(
            random_sides(rng, count),
            remoteness=rng.normal(size=count),
            cohort_mean=rng.uniform(-2, 0, count),
            cohort_deviation=np.ones(count),
        )
        for _ in range(2)
    ]
    llrs = np.where(is_target, 3, -3) + np.sqrt(6) * rng.normal(size=count)
    return (llrs + 2 * (sides[0].cohort_mean + sides[1].cohort_mean), is_target, *sides), llrs


def test_standing_undoes_what_a_crowd_adds(rng):
    training, (trials, truth) = crowded_trials(rng, 8000)[0], crowded_trials(rng, 8000)
    scores, is_target, *sides = trials
    blind, aware = (QualityAware(standing=one).fit(*training) for one in (False, True))
    best = cllr(truth, is_target)
    assert cllr(aware.transform(scores, *sides), is_target) < best + 0.02
    assert cllr(blind.transform(scores, *sides), is_target) > best + 0.06
    with pytest.raises(InputError, match=r"Model\.prepare"):
        aware.transform(scores, *(replace(one, cohort_mean=None) for one in sides))


def test_the_quadratic_forms_equal_the_terms_that_were_fitted(rng, fitted):
    scores, _, *sides = drifting_trials(rng, 200)[0]
    offsets, scales = _offsets_and_scales(*fitted._factors(*sides))
    direct = fitted.coefficients_[0] + fitted._terms(scores, *sides) @ fitted.coefficients_[1:]
    assert offsets + scales * scores == pytest.approx(direct)


def test_a_list_among_parties_is_calibrated_as_its_trials_are(rng, fitted):
    enrol, test = random_sides(rng, 7), random_sides(rng, 11)
    scores, (i, j) = rng.normal(size=200), rng.integers(0, [7, 11], (200, 2)).T
    among = fitted.among(enrol, test)
    assert among(scores, i, j) == pytest.approx(fitted.transform(scores, enrol[i], test[j]))
    with pytest.raises(InputError, match="NaN"):
        among(scores * np.nan, i, j)


def test_refitting_forgets_the_earlier_fit(rng):
    scores, is_target, *sides = drifting_trials(rng, 2000)[0]
    used = QualityAware().fit(scores / 50, is_target, *sides)
    used.transform(scores, *sides)
    refitted, fresh = (one.fit(scores, is_target, *sides) for one in (used, QualityAware()))
    assert refitted.transform(scores, *sides) == pytest.approx(fresh.transform(scores, *sides))
