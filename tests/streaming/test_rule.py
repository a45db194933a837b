"""The stopping rule on simulated LLRs that are exactly calibrated at every length."""

from dataclasses import replace

import numpy as np
import pytest
from streaming.voices import model

from brevox.model.policy import Policy
from brevox.streaming.looks import FIRST_LOOK_FRAMES, next_look
from brevox.streaming.rule import Evidence, StoppingRule

LOOKS = [FIRST_LOOK_FRAMES]
while LOOKS[-1] < 2500:
    LOOKS.append(next_look(LOOKS[-1]))
SECONDS = np.array(LOOKS) / 100


def rule(**policy):
    found = StoppingRule.of(Policy(**policy), model().support)
    return replace(found, highest_llr=9.0, impostor_slope=-0.3)


def simulate(rng, is_target, session, jitter):
    """A score is ±1, plus the session's offset, noise that averages out, and a look's own."""
    shape = len(is_target), len(SECONDS)
    walk = (rng.normal(size=shape) * np.sqrt(np.diff(SECONDS, prepend=0))).cumsum(axis=1)
    scores = np.where(is_target, 1, -1)[:, None] + walk / SECONDS
    scores += rng.normal(0, session, (shape[0], 1)) + rng.normal(0, jitter, shape)
    return 2 * scores / (1 / SECONDS + session**2 + jitter**2)


def wrong_share(llrs, is_target, same_above, different_below):
    beyond = (llrs > same_above) | (llrs < different_below)
    says_same = llrs[np.arange(len(llrs)), beyond.argmax(axis=1)] > same_above
    decided = beyond.any(axis=1)
    return max(np.mean(is_target[decided & (says_same == s)] != s) for s in (True, False))


@pytest.mark.parametrize("prior", [0.5, 0.2])
@pytest.mark.parametrize("max_error", [0.05, 0.01])
@pytest.mark.parametrize(("session", "jitter"), [(0, 0), (0.6, 0), (0.5, 0.3), (0.5, 0.4)])
def test_max_error_holds_over_all_looks(rng, prior, max_error, session, jitter):
    is_target = rng.random(50_000) < prior
    thresholds = rule(prior=prior, max_error=max_error).thresholds
    llrs = simulate(rng, is_target, session, jitter)
    assert (
        wrong_share(llrs, is_target, thresholds.same_above, thresholds.different_below) < max_error
    )


def test_the_thresholds_of_one_look_would_not_hold(rng):
    is_target = rng.random(100_000) < 0.5
    llrs = simulate(rng, is_target, 0.5, 0.4)
    assert wrong_share(llrs, is_target, np.log(99), -np.log(99)) > 0.01


def test_futility_is_seldom_wrong_about_the_walk_that_it_assumes(rng):
    is_target = rng.random(2000) < 0.5
    gains = 1.5 * np.diff(np.log(SECONDS), prepend=np.log(SECONDS[0]) - 1)
    means = np.where(is_target, 1, -1)[:, None] * gains
    stopper, regrets = replace(rule(), impostor_slope=0), []
    for path in rng.normal(means, np.sqrt(2 * gains)).cumsum(axis=1):
        looks = map(Evidence, path, SECONDS, SECONDS[-1] - SECONDS)
        verdict = next(v for v in map(stopper.judge, looks) if v.decision != "listening")
        if "unlikely" in verdict.reason:
            regrets.append(path[-1] > stopper.thresholds.same_above)
    assert len(regrets) > 500
    assert np.mean(regrets) < 0.01


@pytest.mark.parametrize(
    ("evidence", "decision"),
    [
        (Evidence(6, 2, 20), "same"),
        (Evidence(5, 2, 20), "listening"),
        (Evidence(5, 2, 0), "inconclusive"),
        (Evidence(-6, 2, 20), "different"),
        (Evidence(-5, 2, 20), "listening"),
        (Evidence(-3, 2, 20), "inconclusive"),
        (Evidence(0, 2, 20), "listening"),
        (Evidence(0, 20, 4), "inconclusive"),
        (Evidence(6, 2, 20, may_be_replay=True), "listening"),
        (Evidence(6, 2, 0, may_be_replay=True), "same"),
        (Evidence(6, 2, 20, test_familiarity=0.7), "listening"),
        (Evidence(6, 2, 0, test_familiarity=0.7), "inconclusive"),
        (Evidence(6, 2, 20, enrol_familiarity=0.7), "inconclusive"),
    ],
)
def test_each_verdict(evidence, decision):
    assert rule().judge(evidence).decision == decision


def test_a_threshold_beyond_the_model_is_given_up_at_once():
    assert rule(max_error=1e-6).judge(Evidence(8, 1, 29)).decision == "inconclusive"
