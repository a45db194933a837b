import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model.supports import BOUNDS, NARROW, NOISY, comparison, make_support, separation, side
from scipy.stats import norm

from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.model.verification import Policy, decide
from brevox.model.wording import describe_evidence, describe_probability

SUPPORT = make_support(np.random.default_rng(0))


def verdict(case, support=SUPPORT, **policy):
    return decide(case, support, Policy(**policy), "test")


@given(st.floats(-12, 12), st.floats(0.001, 0.999), st.floats(0.0001, 0.5))
def test_decides_only_when_the_chance_of_error_is_small(llr, prior, max_error):
    result = verdict(comparison(llr), prior=prior, max_error=max_error)
    same = prior * np.exp(result.llr) / (prior * np.exp(result.llr) + 1 - prior)
    assert result.probability() == pytest.approx(same)
    if abs(min(same, 1 - same) - max_error) > 1e-9:
        assert (result.decision == "same") == (1 - same < max_error)
        assert (result.decision == "different") == (same < max_error)
    assert (result.advice is not None) == (result.decision == "inconclusive")


@pytest.mark.parametrize("name", ["prior", "max_error", "max_false_accept"])
@pytest.mark.parametrize("value", [0, 1, -0.1, 5, np.nan, np.inf])
def test_refuses_what_is_no_probability(name, value):
    with pytest.raises(InputError, match=r"write 1 % as 0\.01"):
        Policy(**{name: value})


def test_probability_takes_another_prior():
    result = verdict(comparison(np.log(9)))
    assert result.probability(prior=0.1) == pytest.approx(0.5, abs=1e-4)
    with pytest.raises(InputError, match="prior"):
        result.probability(1)


@pytest.mark.parametrize("familiarity", [0.0, 0.3, 0.7])
@pytest.mark.parametrize("policy", [{"prior": 0.9999}, {"max_false_accept": 0.4}, {}])
def test_unfamiliar_audio_is_never_accepted(familiarity, policy):
    result = verdict(comparison(30, familiarity=familiarity), **policy)
    assert (result.decision, result.advice.obstacle) == ("inconclusive", "unfamiliar")
    assert "test is unlike" in result.warnings[0]


@pytest.mark.parametrize(
    ("enrol", "test", "short_sides"),
    [(30, 1, ["test"]), (1, 30, ["enrol"]), (1, 1, ["enrol", "test"])],
)
def test_advises_speech_on_the_side_that_lacks_it(enrol, test, short_sides):
    advice = verdict(comparison(0, side(enrol), side(test))).advice
    assert advice.obstacle == "duration"
    assert [s for s in ("enrol", "test") if getattr(advice, f"{s}_seconds")] == short_sides
    mean = separation(side(advice.enrol_seconds or enrol), side(advice.test_seconds or test))
    truly_decided = norm.sf(4.6, mean, np.sqrt(2 * mean)).item()
    assert truly_decided > 0.75
    assert advice.decided_share == pytest.approx(truly_decided, abs=0.12)


@pytest.mark.parametrize(
    ("test", "fault"), [(side(3, NARROW), "narrow-band"), (side(3, snr_db=NOISY), "noisy")]
)
def test_blames_a_channel_that_no_length_overcomes(test, fault):
    advice = verdict(comparison(0.5, test=test)).advice
    assert (advice.obstacle, advice.test_seconds) == ("channel", None)
    assert f"the test is {fault}" in advice.text


def test_promises_nothing_when_both_sides_are_long_and_clean():
    assert verdict(comparison(0.5, side(40), side(40))).advice.obstacle == "voices"


def test_admits_when_too_few_trials_are_similar(rng):
    case = comparison(0.5, side(3, NARROW, NOISY), side(3, NARROW, NOISY))
    assert verdict(case, make_support(rng, trials=2000)).advice.obstacle == "unknown"


def test_says_when_the_bounds_put_a_decision_out_of_reach():
    result = verdict(comparison(50), prior=0.001)
    assert (result.decision, result.advice.obstacle) == ("inconclusive", "bounds")
    assert result.bound == BOUNDS.highest
    assert 'No audio can earn "same"' in result.warnings[0]
    assert verdict(comparison(-50)).bound == BOUNDS.lowest
    assert verdict(comparison(2)).bound is None


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (comparison(6, test=side(3, NARROW)), "7.0 kHz in the enrolment and 3.4 kHz in the test"),
        (comparison(6, test=side(0.2)), "test has 0.2 s of speech, outside"),
        (comparison(6, enrol=side(300)), "enrolment has 300 s of speech, outside"),
        (comparison(6, repeats=2), "2 enrolment(s) repeat"),
        (comparison(6, test_is_enrolled=True), "same audio as an enrolment"),
    ],
)
def test_each_warning_comes_alone(case, words):
    [warning] = verdict(case).warnings
    assert words in warning


def test_an_ordinary_result_is_strict_json_without_warnings():
    found = json.loads(json.dumps(verdict(comparison(1)).as_dict(), allow_nan=False))
    assert found["warnings"] == []
    assert found["threshold"]["source"] == "max_error"
    assert found["threshold"]["same_above"] == pytest.approx(np.log(99))
    assert (found["enrol_seconds"], found["test_seconds"], found["test_snr_db"]) == (10, 3, 40)


def test_works_for_a_model_that_knows_only_durations():
    trials, familiarity = SUPPORT.validation, SUPPORT.familiarity
    conditions = msgspec.structs.replace(
        familiarity.conditions_, full_bandwidth_hz=None, lowest_snr_db=None
    )
    support = msgspec.structs.replace(
        SUPPORT,
        familiarity=msgspec.structs.replace(familiarity, conditions_=conditions),
        validation=replace(
            trials, enrol=Qualities(trials.enrol.seconds), test=Qualities(trials.test.seconds)
        ),
    )
    second = Qualities(np.ones(1))
    result = verdict(comparison(0, second, second), support, max_false_accept=0.01)
    assert (result.test_bandwidth_hz, result.advice.obstacle) == (None, "duration")


def test_words_follow_the_sign_and_never_claim_certainty():
    assert "1,200 times likelier from one speaker" in describe_evidence(np.log(1234))
    assert "20 times likelier from two speakers" in describe_evidence(-3)
    assert "as likely" in describe_evidence(0.1)
    assert describe_probability(verdict(comparison(50))).startswith("99.988 %")
