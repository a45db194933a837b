from dataclasses import asdict

import numpy as np
import pytest
from scipy.stats import norm

from brevox.core.errors import InputError
from brevox.metrics import confidence_intervals, difference_intervals, evaluate
from brevox.metrics.breakdown import break_down, duration_bands


def trials(rng, speakers=12, repeats=6):
    """Each speaker shifts their own scores. Overall the classes are N(±1, 1.25)."""
    enrol, test = np.divmod(np.arange(speakers**2).repeat(repeats), speakers)
    same, shift = enrol == test, rng.normal(0, 0.5, speakers)
    effect = np.where(same, 1 + shift[enrol], (shift[enrol] + shift[test]) / 2**0.5 - 1)
    return effect + rng.normal(size=len(same)), same, enrol, test


def test_reweighting_equals_repeating_the_trials(rng):
    scores, same, enrol, test = trials(rng)
    scores = (3 * scores).round()
    draws, slow = np.random.default_rng(5), []
    for _ in range(40):
        times = np.bincount(draws.integers(12, size=12), minlength=12)
        copies = np.where(same, times[enrol], times[enrol] * times[test])
        slow.append(asdict(evaluate(scores.repeat(copies), same.repeat(copies), "sre16")))
    found = confidence_intervals(scores, same, enrol, test, "sre16", resamples=40, seed=5)
    for name, interval in asdict(found).items():
        value = getattr(evaluate(scores, same, "sre16"), name)
        low, high = np.percentile([metrics[name] for metrics in slow], [2.5, 97.5])
        assert tuple(interval.values()) == pytest.approx((value, min(low, value), max(high, value)))


def test_intervals_usually_cover_the_true_eer(rng):
    found = [confidence_intervals(*trials(rng, 25), resamples=100).eer for _ in range(40)]
    assert sum(eer.low < norm.cdf(-1 / 1.25**0.5) < eer.high for eer in found) >= 34


def test_pairing_reveals_a_difference_that_separate_intervals_hide(rng):
    scores, same, *speakers = trials(rng)
    better = scores + 0.1 * np.where(same, 1, -1)
    ours, theirs = (confidence_intervals(s, same, *speakers).cllr for s in (better, scores))
    gain = difference_intervals(better, scores, same, *speakers).cllr
    assert ours.high > theirs.low
    assert gain.value == pytest.approx(ours.value - theirs.value)
    assert gain.low < gain.value < gain.high < 0


def test_rmc_has_no_interval_without_errors(rng):
    _, same, enrol, test = trials(rng)
    found = confidence_intervals(same - 0.5, same, enrol.astype(str), test.astype(str))
    assert (found.eer.high, found.r_mc) == (0, None)


def test_too_few_speakers(rng):
    scores, same, *speakers = trials(rng, speakers=3)
    with pytest.raises(InputError, match="at least 4 speakers, not 3"):
        confidence_intervals(scores, same, *speakers)
    results = break_down(scores, same, speakers=speakers)
    assert results.pooled.intervals is None
    assert "at least 4 speakers" in results.warnings[0]


def test_few_durations_are_their_own_bands_and_many_go_in_octaves():
    few = duration_bands(np.array([40.91 - 39.91, 3, 1]))
    assert {name: list(rows) for name, rows in few} == {"1 s": [0, 2], "3 s": [1]}
    many = duration_bands(np.array([0.5, 2, 2.1, 2.2, 2.3, 2.4, 3.9, 4, 32]))
    sizes = {name: len(rows) for name, rows in many}
    assert sizes == {"under 1 s": 1, "2 to 4 s": 6, "4 to 8 s": 1, "32 s or more": 1}


def test_a_band_of_one_class_is_named_and_left_out():
    same = np.array([True, False, False])
    results = break_down(np.array([1.0, 0, -1]), same, test_seconds=np.array([1.0, 1, 5]))
    assert [band.name for band in results.by_duration] == ["1 s"]
    assert results.warnings[0].startswith("5 s")
