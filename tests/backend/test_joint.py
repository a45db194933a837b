from dataclasses import replace

import numpy as np
import pytest
from backend.synthetic import fit
from backend.voices import LONG_SECONDS, draw_voices
from scipy.stats import multivariate_normal

from brevox.backend import Backend, Centre, Joint, LengthNorm, Plda
from brevox.backend.transforms import unit_length
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError, NotFitted
from brevox.metrics import min_cllr


def scores(joint, enrol, test):
    return joint.score(enrol.vectors, test.vectors, enrol.qualities, test.qualities)


def cost(backend, data):
    """minCllr over all pairs of two sessions, so with one threshold for every condition."""
    side = backend.prepare(data)
    apart = data.sessions[:, None] < data.sessions
    return min_cllr(side.matrix(side)[apart], (data.speakers[:, None] == data.speakers)[apart])


def dense_llr(joint, data):
    """Of the last row against the others, from the stacked Gaussian of the fitted parameters."""
    [block], terms = joint.blocks_, joint.terms(data.qualities, len(data))
    points = unit_length(data.vectors - block.centre) @ block.projection
    points -= terms.design @ block.shifts
    gains = terms.design @ block.gains
    own = gains**2 * block.recording + np.exp(terms.design @ block.log_noises)

    def log_density(rows):
        shared = np.kron(np.outer(gains[rows], gains[rows]), np.diag(block.between))
        covariance = shared + np.kron(np.diag(own[rows]), np.eye(len(block.between)))
        return multivariate_normal(cov=covariance).logpdf(points[rows].ravel())

    return log_density(slice(None)) - log_density(slice(-1)) - log_density(slice(-1, None))


@pytest.mark.parametrize("enrolments", [1, 2, 5])
def test_scores_equal_the_dense_gaussian_in_any_order(rng, enrolments):
    joint = fit(Joint(shrinkage=0.3), draw_voices(rng))
    data = draw_voices(rng, speakers=2)
    data = data[rng.permutation(np.flatnonzero(data.qualities.seconds > 0.4))[: enrolments + 1]]
    test = joint.prepare(data.vectors[-1:], data.qualities[-1:])
    for enrol in (data[:-1], data[-2::-1]):
        pooled = joint.prepare(enrol.vectors, enrol.qualities, np.zeros(enrolments, int))
        assert pooled.pairs(test).item() == pytest.approx(dense_llr(joint, data), abs=1e-6)


@pytest.mark.parametrize(
    ("quality", "low", "high"),
    [("seconds", 0.1, 100), ("bandwidth_hz", 2e3, 8e3), ("snr_db", 1, 60)],
)
@pytest.mark.parametrize("bandwidth_hz", [3400.0, 7000.0])
def test_scores_are_continuous_in_each_quality(rng, quality, low, high, bandwidth_hz):
    data = draw_voices(rng, channels=True)
    joint = fit(Joint(), data)

    def largest_step(count):
        qualities = Qualities(*(np.full(count, value) for value in (2.0, bandwidth_hz, 30.0)))
        qualities = replace(qualities, **{quality: np.geomspace(low, high, count)})
        vectors = np.tile(data.vectors[1], (count, 1))
        return np.abs(
            np.diff(joint.score(data.vectors[:1], vectors, data.qualities[:1], qualities))
        )

    # A jump would stay as large on a finer grid.
    assert 0 < largest_step(3000).max() < 0.2 * largest_step(300).max()


@pytest.mark.parametrize("seconds", [1.0, LONG_SECONDS])
def test_full_shrinkage_ranks_as_the_cosine(rng, seconds):
    data = draw_voices(rng)
    joint, vectors = fit(Joint(shrinkage=1), data), data.vectors[::20]
    qualities = Qualities(np.full(len(vectors), seconds))
    directions = unit_length(vectors - data.vectors.mean(axis=0))
    found = joint.score(vectors, vectors, qualities, qualities).ravel()
    assert np.diff(found[np.argsort(directions @ directions.T, axis=None)]).min() > -1e-4


def test_duration_terms_learn_from_rows_without_a_speaker(rng):
    labelled, anonymous, trials = draw_voices(rng, cuts=0), draw_voices(rng), draw_voices(rng, 25)
    anonymous = replace(
        anonymous, speakers=np.full(len(anonymous), ""), sessions=anonymous.sessions + 1000
    )
    without = Backend(scorer=Joint()).fit(labelled)
    both = Backend(scorer=Joint()).fit(Embeddings.concatenate([labelled, anonymous]))
    assert cost(both, trials) < 0.9 * cost(without, trials)


@pytest.mark.parametrize("channels", [False, True])
def test_beats_plain_plda_across_conditions(rng, channels):
    data, trials = draw_voices(rng, 150, channels=channels), draw_voices(rng, 25, channels=channels)
    plain = Backend(transforms=[Centre(), LengthNorm()], scorer=Plda()).fit(data)
    assert cost(Backend(scorer=Joint()).fit(data), trials) < 0.93 * cost(plain, trials)


def test_several_extractors_add_their_scores(rng):
    data = draw_voices(rng)
    parts = [replace(data, vectors=part) for part in np.split(data.vectors, [8], axis=1)]
    expected = sum(scores(fit(Joint(), part), part[:5], part[-5:]) for part in parts)
    assert scores(fit(Joint(widths=(8, 12)), data), data[:5], data[-5:]) == pytest.approx(expected)


def with_singletons(rng):
    data = draw_voices(rng, 20)
    return data[(data.sessions < 9) | (data.sessions % 3 == 0)]


def with_equal_durations(rng):
    data = draw_voices(rng)
    return replace(data, qualities=Qualities(np.full(len(data), 3.0)))


AWKWARD = {
    "two speakers": lambda rng: draw_voices(rng, 2),
    "singletons": with_singletons,
    "one session each": lambda rng: draw_voices(rng, sessions=1),
    "more dimensions than rows": lambda rng: draw_voices(rng, 4, 2, 3, dim=80),
    "no cuts": lambda rng: draw_voices(rng, cuts=0),
    "equal durations": with_equal_durations,
    **{f"{dim} dimensions": lambda rng, dim=dim: draw_voices(rng, dim=dim) for dim in (1, 2, 3)},
}


@pytest.mark.parametrize("shrinkage", [0, 0.5, 1])
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_training_data_still_give_sound_scores(rng, kind, shrinkage):
    data = AWKWARD[kind](rng)
    joint = fit(Joint(shrinkage=shrinkage), data)
    trials = draw_voices(rng, 20, cuts=1, dim=data.vectors.shape[1])
    found, same = scores(joint, trials, trials), trials.speakers[:, None] == trials.speakers
    apart = trials.sessions[:, None] != trials.sessions
    assert np.isfinite(found).all()
    assert found[same & apart].mean() > found[~same].mean()
    row = scores(joint, trials[:1], trials)
    assert found[:1] == pytest.approx(row, abs=1e-5 * (1 + np.abs(found).max()))


def test_refuses_what_it_cannot_use(rng):
    data = draw_voices(rng, channels=True)
    with pytest.raises(NotFitted):
        scores(Joint(), data, data)
    with pytest.raises(InputError, match="do not add up"):
        fit(Joint(widths=(3, 3)), data)
    with pytest.raises(InputError, match="speaker"):
        fit(Joint(), draw_voices(rng, 1))
    with pytest.raises(InputError, match="speaker"):
        fit(Joint(), draw_voices(rng, sessions=1, cuts=0))
    with pytest.raises(InputError, match="speaker"):
        fit(Joint(), replace(data, speakers=np.full(len(data), "")))
    with pytest.raises(InputError, match="bandwidth_hz"):
        scores(fit(Joint(), data), data, draw_voices(rng))


def test_narrow_band_errors_are_not_magnified_where_a_voice_hardly_varies(rng, monkeypatch):
    def draw():
        data = draw_voices(rng, 150, channels=True)
        quiet = data.vectors * np.r_[np.ones(10), np.full(10, 0.1)]
        lost = (data.qualities.bandwidth_hz < 4000)[:, None] * rng.normal(0, 0.5, quiet.shape)
        return replace(data, vectors=quiet + lost)

    training, test = draw(), draw()[::2]
    damped = cost(Backend(scorer=Joint(shrinkage=0.1)).fit(training), test)
    monkeypatch.setattr("brevox.backend.joint_block._damped", lambda mapping, _: mapping)
    assert damped < cost(Backend(scorer=Joint(shrinkage=0.1)).fit(training), test)
