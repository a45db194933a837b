import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_curve as sklearn_roc

from brevox.core.errors import InputError
from brevox.metrics import OperatingPoint, cllr, ece_curves, eer, evaluate, min_cllr, roc_curve

tied_scores = st.lists(st.integers(-6, 6).map(float), min_size=1, max_size=25)


def labelled(targets, nontargets):
    return np.r_[targets, nontargets], np.arange(len(targets) + len(nontargets)) < len(targets)


@pytest.mark.parametrize(
    ("targets", "nontargets", "expected"),
    [
        ([1, 2], [-2, -1], (0, 0, 0, 0, 0, 0.317530, 0)),
        ([0, 0], [0, 0, 0], (1 / 2, 1 / 2, 1 / 2, 1, 1, 1, 1)),
        ([1, 3], [0, 2], (1 / 4, 1 / 2, 1 / 2, 1 / 2, 1 / 2, 1.147637, 0.5)),
        ([0, 1, 2], [-2, -1, 0, 0], (1 / 5, 1 / 5, 1 / 3, 1 / 3, 1 / 3, 0.601892, 0.404563)),
        ([-1, 1, 2, 4], [-4, -3, -2, 0, 3], (2 / 9, 1 / 4, 1 / 4, 3 / 4, 0.4, 0.887243, 0.525084)),
    ],
)
def test_worked_sets(targets, nontargets, expected):
    trials = labelled(targets, nontargets)
    m, even = evaluate(*trials), evaluate(*trials, OperatingPoint(0.5))
    found = (m.eer_hull, m.eer, m.eer_kaldi, m.min_dcf, even.min_dcf, m.cllr, m.min_cllr)
    assert found == pytest.approx(expected, abs=1e-6)
    assert (eer(*trials), cllr(*trials), min_cllr(*trials)) == (m.eer, m.cllr, m.min_cllr)


@pytest.mark.parametrize("decimals", [0, 12])
def test_matches_llreval(rng, decimals):
    targets, nontargets = (rng.normal(m, 3, n).round(decimals) for m, n in ((4, 900), (-3, 70_000)))
    m = evaluate(*labelled(targets, nontargets))
    expected = tarnon_2_eer_cllr_mincllr(targets, nontargets)
    assert (m.eer_hull, m.cllr, m.min_cllr) == pytest.approx(expected, abs=1e-7)
    assert m.c_mc == pytest.approx(expected[1] - expected[2], abs=1e-7)
    assert m.r_mc == pytest.approx(expected[1] / expected[2] - 1, abs=1e-6)


@given(tied_scores, tied_scores)
def test_roc_and_eer_match_scikit_learn(targets, nontargets):
    scores, labels = labelled(targets, nontargets)
    false_alarm, hit, _ = (rates[::-1] for rates in sklearn_roc(labels, scores))
    roc = roc_curve(scores, labels)
    assert np.interp(1 - hit - false_alarm, roc.miss - roc.false_alarm, roc.miss) == pytest.approx(
        1 - hit
    )
    assert eer(scores, labels) == pytest.approx(np.interp(0, 1 - hit - false_alarm, 1 - hit))


@pytest.mark.parametrize(
    ("preset", "miss_cost", "priors"),
    [
        ("voxceleb", 1, [0.01]),
        ("VoxSRC", 1, [0.05]),
        ("sre08", 10, [0.01]),
        ("sdsv", 10, [0.01]),
        ("sre10", 1, [0.001]),
        ("sre16", 1, [0.01, 0.005]),
    ],
)
@pytest.mark.parametrize("normalise", [True, False])
def test_costs_match_a_search_of_all_thresholds(rng, preset, miss_cost, priors, normalise):
    targets, nontargets = rng.normal(6, 3, 60).round(1), rng.normal(-2, 3, 400).round(1)

    def cost(prior, threshold):
        miss, false_alarm = np.mean(targets <= threshold), np.mean(nontargets > threshold)
        total = miss_cost * prior * miss + (1 - prior) * false_alarm
        return total / (miss_cost * prior) if normalise else total

    least = [min(cost(p, t) for t in [-np.inf, *targets, *nontargets]) for p in priors]
    actual = [cost(p, np.log((1 - p) / (miss_cost * p))) for p in priors]
    m = evaluate(*labelled(targets, nontargets), preset, normalise=normalise)
    assert (m.min_dcf, m.act_dcf) == pytest.approx((np.mean(least), np.mean(actual)))


def test_ece_matches_its_definition(rng):
    scores, labels = labelled(rng.normal(1, 2, 80), rng.normal(-2, 2, 240))
    posterior = IsotonicRegression().fit_transform(scores, labels).clip(1e-14, 1 - 1e-14)

    def entropy(lr):
        odds = lr / 10
        return (np.log2(1 + 1 / odds[labels]).mean() + 10 * np.log2(1 + odds[~labels]).mean()) / 11

    curves = ece_curves(scores, labels, [-1])
    assert curves.actual == pytest.approx([entropy(np.exp(scores))])
    assert curves.recalibrated == pytest.approx([entropy(3 * posterior / (1 - posterior))])
    assert curves.neutral == pytest.approx([entropy(np.ones(320))])


def test_huge_scores_do_not_overflow():
    assert cllr([-1e4, 1e4, -1e4], [1, 1, 0]) == pytest.approx(1e4 / 4 / np.log(2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [1, 1]), "no non-target"),
        (([], []), "no target"),
        (([1, np.nan], [1, 0]), "score 1 is nan"),
        (([1, 2], [1, -1]), "labels must be"),
        (([1, 2], ["target", "nontarget"]), "labels must be"),
        (([1, 2, 3], [1, 0]), "one length"),
        (([1, 2], [1, 0], "nist"), "choose from voxceleb"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(*arguments)
