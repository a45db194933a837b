from dataclasses import replace

import numpy as np
import pytest
from adaptation.domains import away, home, measure, model, raw, trial_llrs, unlabelled
from backend.voices import draw_voices

import brevox
from brevox.adaptation import adapt
from brevox.adaptation.domain import Domain, draw_sample
from brevox.formats import model_file
from brevox.model.verification import Policy, decide

KINDS = ["joint", "plda"]


@pytest.mark.parametrize("kind", [*KINDS, "kaldi"])
def test_adapting_lowers_the_error_and_leaves_the_original_alone(kind):
    original, others = model_file.to_bytes(model(kind)), away(30, 2)
    adapted = adapt(unlabelled(away(20, 1)), model(kind)).model
    assert measure(raw(adapted), others).eer < 0.9 * measure(raw(model(kind)), others).eer
    assert model_file.to_bytes(model(kind)) == original


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("speakers", [5, 60])
def test_the_home_domain_comes_to_no_harm(kind, speakers):
    done, others = adapt(unlabelled(home(speakers, 1)), model(kind)), home(30, 2)
    assert not done.moved
    assert measure(done.model, others).cllr < measure(model(kind), others).cllr + 0.005


def test_a_persons_sessions_join_the_cohort_as_one_speaker(rng):
    given = draw_voices(rng, 12, 4, cuts=0, dim=100)
    guessed = Domain.of(draw_sample(unlabelled(given))).with_guessed_speakers().speakers
    assert len(set(zip(given.speakers, guessed, strict=True))) == 12
    assert len(set(guessed)) >= 6


def test_more_data_take_more_of_the_cohort():
    def places(speakers):
        given = away(speakers, 1)
        members = adapt(unlabelled(given), model("joint")).model.recipe.backend.cohort.members
        assert len(members) == 150
        return (abs(members.vectors[:, None] - given.vectors).max(axis=2) < 0.01).sum()

    assert 0 < places(5) < 30 < 100 < places(60)


def test_duration_terms_follow_noisier_cuts(rng):
    given = away(60, 1)
    noise = rng.normal(size=given.vectors.shape) * (given.qualities.seconds < 2)[:, None]

    def level_of_short_cuts(vectors):
        scorer = adapt(replace(given, vectors=vectors), model("joint")).model.recipe.backend.scorer
        levels = scorer.prepare(given.vectors, given.qualities).parts[0].levels
        return levels[given.qualities.seconds < 1].mean()

    assert level_of_short_cuts(given.vectors + noise) < 0.7 * level_of_short_cuts(given.vectors)


def test_a_moved_model_makes_no_confident_claim_until_it_is_calibrated(tmp_path):
    adapt(unlabelled(away(10, 1)), model("joint")).model.save(tmp_path / "adapted")
    adapted, others = brevox.load(tmp_path / "adapted"), away(20, 2)
    assert abs(trial_llrs(adapted, others)[0]).max() <= np.log(20) + 1e-9
    comparison = adapted.compare(others[:1], others[1:2])
    result = decide(comparison, adapted.support, Policy(), "adapted")
    assert (result.decision, result.advice.obstacle) == ("inconclusive", "bounds")
    with pytest.raises(brevox.InputError, match="calibrate on more speakers"):
        decide(comparison, adapted.support, Policy(max_false_accept=0.1), "adapted")


def test_the_new_domain_becomes_familiar():
    given, others = (replace(one, vectors=one.vectors + 2) for one in (away(10, 1), away(20, 2)))
    assert model("joint").prepare(others).familiarity.mean() < 0.5
    assert adapt(given, model("joint")).model.prepare(others).familiarity.mean() > 0.95


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (away(7, 1, sessions=1), "at least 8 recordings"),
        (away(2, 1, sessions=10), "too few different voices"),
        (replace(away(10, 1), vectors=np.full((150, 40), 2.0)), "too few different voices"),
        (replace(away(10, 1), vectors=np.ones((150, 7))), "40"),
        ([], "no audio or embeddings"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(brevox.InputError, match=message):
        adapt(given, model("joint"))


def test_adapting_twice_is_refused():
    with pytest.raises(brevox.InputError, match="adapted already"):
        adapt(away(10, 2), adapt(away(10, 1), model("plda")).model)
