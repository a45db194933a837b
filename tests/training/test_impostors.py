from dataclasses import replace

import numpy as np
import pytest

from brevox.adaptation.calibrate import _labelled
from brevox.backend import Cosine
from brevox.backend.scored import ScoredTrials
from brevox.calibration import QualityAware
from brevox.core.embeddings import Embeddings, Qualities
from brevox.recipe import read_recipe
from brevox.recipe.plan import Plan
from brevox.training.calibration import fit_calibrator
from brevox.training.examples import Examples
from brevox.training.search import choose_settings
from brevox.training.trials import HeldOutTrials, trial_weights, with_like_impostors


def two_kinds_of_voice(rng, speakers):
    people = np.repeat(np.arange(speakers), 2)
    voices = rng.normal(size=(speakers, 30))
    voices[:, 0] = np.where(np.arange(speakers) % 2, 2.5, -2.5)
    vectors = voices[people] + 0.3 * rng.normal(size=(len(people), 30))
    qualities, ids = Qualities(np.full(len(people), 5.0)), np.arange(len(people)).astype(str)
    return Examples.of(Embeddings(vectors, qualities, ids, people.astype(str)), Plan()), people % 2


def test_without_a_column_impostors_come_from_the_same_kind_of_voice(rng):
    examples, kinds = two_kinds_of_voice(rng, 100)
    assert np.mean(with_like_impostors(examples).groups == kinds) in (0, 1)


def test_given_groups_and_few_speakers_are_left_alone(rng):
    few, many = (two_kinds_of_voice(rng, count)[0] for count in (10, 100))
    grouped = replace(many, groups=rng.choice(["a", "b"], len(many)))
    assert with_like_impostors(few) is few
    assert with_like_impostors(grouped) is grouped


def test_clean_trials_weigh_as_much_as_each_degraded_kind(rng):
    examples = replace(two_kinds_of_voice(rng, 50)[0], channels=np.arange(100) % 5)
    enrol, test = rng.integers(100, size=(2, 2000))
    weights = trial_weights(examples, HeldOutTrials(enrol, test, enrol == test))
    assert weights[(enrol % 5 == 0) & (test % 5 == 0)].sum() == pytest.approx(weights.sum() / 3)


def test_calibration_allows_for_a_shared_channel_that_passes_for_clean(rng):
    examples = replace(two_kinds_of_voice(rng, 50)[0], channels=np.arange(100) % 2 * 2)
    qualities = replace(examples.embeddings.qualities, distortion=examples.channels / 2)
    examples = replace(examples, embeddings=replace(examples.embeddings, qualities=qualities))
    rows, is_target = rng.integers(100, size=4000), rng.random(4000) < 0.5
    scores = rng.normal(size=4000) + 3 * is_target + examples.channels[rows]
    scored = ScoredTrials(scores, qualities[rows], qualities[rows])
    trusting, wary = QualityAware().fit(scores, is_target, *scored.sides), QualityAware()
    fit_calibrator(wary, examples, HeldOutTrials(rows, rows, is_target), scored, 1.0)
    impostor = np.array([2.5]), qualities[:1], qualities[:1]
    assert wary.transform(*impostor) < trusting.transform(*impostor) - 1


@pytest.mark.parametrize(("speakers", "kept"), [(20, False), (50, True)])
def test_few_speakers_get_no_standing_terms_even_without_a_search(rng, speakers, kept):
    recipe = read_recipe("default")
    recipe.backend.scorer = Cosine()
    choose_settings(two_kinds_of_voice(rng, speakers)[0], recipe)
    assert recipe.calibrator.standing is kept


def test_ten_calibration_speakers_of_two_sexes_still_fill_five_folds(rng):
    examples, kinds = two_kinds_of_voice(rng, 10)
    assert len(set(_labelled(replace(examples, groups=kinds.astype(str)), 0, 2).folds)) == 5
