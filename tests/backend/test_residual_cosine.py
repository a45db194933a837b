from dataclasses import replace

import numpy as np
import pytest

from brevox.backend import Backend, Cohort, Cosine, ResidualCosine, score_trials
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError

START, STOP = 6, 22


def drawn(rng, count, width=STOP):
    seconds = rng.uniform(0.5, 30, count)
    return Embeddings(rng.normal(size=(count, width)), Qualities(seconds), np.arange(count))


def backends(rng, cohort):
    """With a residual, and the same without."""
    training, residual = drawn(rng, 200), ResidualCosine(start_=START, stop_=STOP)
    modelled = replace(training, vectors=training.vectors[:, :START])
    return (
        Backend(scorer=Cosine(), cohort=cohort(), residual=residual).fit(training),
        Backend(scorer=Cosine(), cohort=cohort()).fit(modelled),
    )


@pytest.mark.parametrize(("cohort", "deviation"), [(Cohort, 1), (lambda: None, START**-0.5)])
def test_the_cosine_is_added_in_deviations_of_the_other_scores(rng, cohort, deviation):
    (whole, plain), some = backends(rng, cohort), drawn(rng, 9)
    side, modelled = whole.prepare(some), plain.prepare(whole.split(some))
    rows, seconds = some.vectors[:, START:], some.qualities.seconds
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    shares = np.sqrt(np.outer(*[seconds / (seconds + 4)] * 2))
    assert whole.residual.score_deviation_ == pytest.approx(deviation, rel=0.1)
    added = 0.8 * whole.residual.score_deviation_ * np.sqrt(STOP - START) * shares * (rows @ rows.T)
    assert side.matrix(side) == pytest.approx(modelled.matrix(modelled) + added, abs=5e-3)
    enrol, test = rng.integers(9, size=(2, 20))
    assert score_trials(side, side, enrol, test) == pytest.approx(side.matrix(side)[enrol, test])


def test_pooling_ignores_the_order_and_leaves_a_single_recording_alone(rng):
    (whole, _), some, test = backends(rng, Cohort), drawn(rng, 4), drawn(rng, 3)
    groups, order, tests = np.array([0, 0, 0, 1]), np.array([2, 3, 0, 1]), whole.prepare(test)
    scores = whole.prepare(some, groups).matrix(tests)
    assert whole.prepare(some[order], groups[order]).matrix(tests) == pytest.approx(scores)
    assert whole.prepare(some[3:]).matrix(tests)[0] == pytest.approx(scores[1], abs=2e-3)


def test_another_width_is_refused(rng):
    with pytest.raises(InputError, match="21 dimensions, but 22"):
        backends(rng, Cohort)[0].prepare(drawn(rng, 2, STOP - 1))


@pytest.mark.parametrize("groups", [None, [0, 0, 1]])
def test_the_residual_of_wholly_distorted_audio_counts_for_nothing(rng, groups):
    (whole, plain), some = backends(rng, Cohort), drawn(rng, 3)
    some = replace(some, qualities=replace(some.qualities, distortion=np.ones(3)))
    side, modelled = whole.prepare(some, groups), plain.prepare(whole.split(some), groups)
    assert side.matrix(side) == pytest.approx(modelled.matrix(modelled), abs=1e-4)
