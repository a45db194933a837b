import re
from dataclasses import replace

import numpy as np
import pytest
from model.supports import NARROW, QUIET, comparison, make_support, side
from scipy.stats import beta, norm

from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.model.false_accept import Impostors
from brevox.model.support import Validation
from brevox.model.verification import Policy, decide


def impostors(llrs, first, second):
    none, qualities = np.zeros(len(llrs), bool), Qualities(np.ones(len(llrs)))
    trials = Validation(llrs.astype(np.float16), none, qualities, qualities, first, second, none)
    return Impostors.among(trials, np.arange(len(llrs)))


def verdict(case, support, rate, **policy):
    return decide(case, support, Policy(max_false_accept=rate, **policy), "test")


@pytest.mark.parametrize(
    ("speaker_share", "pair_share"), [(0, 0), (0, 0.95), (0.3, 0.4), (0.6, 0.3)]
)
@pytest.mark.parametrize(("speakers", "fold", "rate"), [(100, 10, 0.02), (30, 30, 0.1)])
def test_the_promise_holds_when_trials_share_speakers(
    rng, speaker_share, pair_share, speakers, fold, rate
):
    """LLRs are N(0, 1), with these shares of the variance from each speaker and each pair."""
    pairs = np.array(np.triu_indices(speakers, 1))
    pairs = pairs[:, pairs[0] // fold == pairs[1] // fold]
    true_rates = []
    for _ in range(200):
        pair = rng.choice(pairs.shape[1], 1500)
        first, second = pairs[:, pair]
        voices = rng.normal(0, np.sqrt(speaker_share / 2), speakers)
        llrs = voices[first] + voices[second]
        llrs += rng.normal(0, np.sqrt(pair_share), pairs.shape[1])[pair]
        llrs += rng.normal(0, np.sqrt(1 - speaker_share - pair_share), len(pair))
        threshold = impostors(llrs, first, second).threshold(rate)
        true_rates.append(0 if threshold is None else norm.sf(threshold))
    assert np.mean(np.array(true_rates) <= rate) >= 0.95
    assert np.mean(true_rates) > rate / 20


def test_independent_trials_get_no_looser_than_the_exact_binomial_bound(rng):
    llrs, people = rng.normal(size=2000), np.arange(2000)
    accepted = np.sum(llrs > impostors(llrs, people, people + 2000).threshold(0.05))
    assert 0.04 < beta.ppf(0.95, accepted + 1, 2000 - accepted) <= 0.05


def test_more_cuts_of_the_same_pairs_support_no_lower_rate(rng):
    llrs, people = rng.normal(size=100), np.arange(100)
    once = impostors(llrs, people, people + 100)
    cuts = impostors(np.tile(llrs, 2), np.r_[people, people + 100], np.r_[people + 100, people])
    assert once.lowest_rate(0.001) == cuts.lowest_rate(0.001) == 0.03
    assert once.threshold(0.1) == cuts.threshold(0.1)


def spread(enrol, test):
    """Of impostors' LLRs: wider for long speech, and on a telephone line."""
    seconds = (enrol.seconds * test.seconds) ** 0.1
    return seconds * np.where(np.minimum(enrol.bandwidth_hz, test.bandwidth_hz) == NARROW, 1.6, 1)


def drifting_llrs(rng, is_target, enrol, test):
    return 6 * is_target + spread(enrol, test) * rng.normal(size=len(is_target))


def test_the_promise_holds_in_each_condition(rng):
    cases = [
        comparison(0, side(enrol), side(test, bandwidth))
        for enrol, test in [(0.5, 0.5), (10, 2), (32, 32)]
        for bandwidth in (7000, NARROW)
    ]
    true_rates = []
    for _ in range(20):
        support = make_support(rng, drifting_llrs)
        for case in cases:
            threshold = verdict(case, support, 0.05, max_error=0.5).threshold.same_above
            true_rates.append(norm.sf(threshold / spread(case.enrol, case.test)).item())
    assert np.mean(np.array(true_rates) <= 0.05) >= 0.95
    assert np.median(true_rates) > 0.01


def test_a_refusal_names_a_rate_that_works(rng):
    support, case = make_support(rng), comparison(7, side(1), side(1))
    with pytest.raises(InputError, match="the lowest it supports is") as refusal:
        verdict(case, support, 1e-4)
    lowest = float(re.search(r"supports is ([\d.]+)\.", str(refusal.value))[1])
    result = verdict(case, support, lowest)
    assert (result.decision, result.threshold.source) == ("same", "max_false_accept")
    assert "pairs of held-out impostors" in result.threshold.reason
    with pytest.raises(InputError):
        verdict(case, support, 0.9 * lowest)


def test_refuses_a_condition_without_impostors(rng):
    support = make_support(rng, trials=2000)
    trials = support.validation
    quiet = np.full(len(trials), QUIET)
    support.validation = replace(
        trials, enrol=replace(trials.enrol, snr_db=quiet), test=replace(trials.test, snr_db=quiet)
    )
    with pytest.raises(InputError, match=r"0 pairs .* supports none"):
        verdict(comparison(7, test=side(3, snr_db=0)), support, 0.1)


def test_evidence_against_the_speaker_is_never_accepted(rng):
    support, long = make_support(rng), side(30)
    result = verdict(comparison(-0.5, long, long), support, 0.2)
    assert (result.decision, result.threshold.same_above) == ("inconclusive", 0)
    assert "raised to 0" in result.threshold.reason
    assert verdict(comparison(0.5, long, long), support, 0.2, prior=0.001).decision == "same"
    assert verdict(comparison(-6, long, long), support, 0.2).decision == "different"
