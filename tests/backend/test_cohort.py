import numpy as np
import pytest
from backend.voices import draw_voices

from brevox.backend import Backend, Cohort, Cosine, Joint


@pytest.mark.parametrize("scorer", [Cosine, Joint])
def test_equals_a_naive_adaptive_s_norm_whatever_the_batch(rng, scorer):
    cohort = Cohort(size=100, nearest_share=0.1)
    backend = Backend(scorer=scorer(), cohort=cohort).fit(draw_voices(rng))
    data = draw_voices(rng, 2, cuts=1)

    def raw(one, other):
        return backend.scorer.score(one.vectors, other.vectors, one.qualities, other.qualities)

    def nearest(side):
        scores, speakers = raw(side, cohort.members)[0], cohort.members.speakers
        return np.sort(scores[speakers != speakers[scores.argmax()]])[-10:]

    def naive(one, other):
        tops = [nearest(one), nearest(other)]
        return np.mean([(raw(one, other).item() - top.mean()) / top.std() for top in tops])

    rows = [data[k : k + 1] for k in range(len(data))]
    expected = np.array([[naive(one, other) for other in rows[5:]] for one in rows[:5]])
    enrol, test = backend.prepare(data[:5]), backend.prepare(data[5:])
    assert enrol.matrix(test) == pytest.approx(expected, abs=1e-4)
    assert enrol.pairs(test[:5]) == pytest.approx(expected.diagonal(), abs=1e-4)
    alone = backend.prepare(rows[2]).pairs(backend.prepare(rows[8]))
    assert alone.item() == pytest.approx(expected[2, 3], abs=1e-4)


def test_members_are_long_and_of_as_many_speakers_as_possible(rng):
    data = draw_voices(rng, 30)
    members = Cohort(size=60).fit(data).members
    rows = [np.abs(data.vectors - vector).sum(axis=1).argmin() for vector in members.vectors]
    assert members.qualities.seconds.min() >= 5
    assert np.unique(data.speakers[rows], return_counts=True)[1].tolist() == [2] * 30


def test_a_small_training_set_is_taken_whole(rng):
    data = draw_voices(rng, 2, 2, cuts=0)
    backend = Backend(scorer=Cosine(), cohort=Cohort()).fit(data)
    side = backend.prepare(data)
    assert len(backend.cohort.members) == 4
    assert np.isfinite(side.matrix(side)).all()


def test_the_cohorts_own_speakers_stand_out_as_strangers_do(rng):
    known, strangers = draw_voices(rng, 8, 4, dim=100), draw_voices(rng, 8, 4, dim=100)
    backend = Backend(scorer=Cosine(), cohort=Cohort(nearest_share=0.4)).fit(known)

    def typical_target(data):
        side = backend.prepare(data[:32])
        return np.median(side[0::2].pairs(side[1::2]))

    assert typical_target(known) == pytest.approx(typical_target(strangers), rel=0.3)
