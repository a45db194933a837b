from pathlib import Path

import numpy as np
import pytest
from extractors.variability import draw, error, log_likelihood, random_model, slow_posterior
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles

from brevox.audio import read
from brevox.core.errors import InputError, NotFitted
from brevox.extractors import BaumWelch, IvectorExtractor, TotalVariability, Ubm
from brevox.features import Analyser, Framing, RelativeVad


@pytest.mark.parametrize("rank", [1, 17, 400])
@pytest.mark.parametrize(
    ("frames", "evenness", "tolerance"),
    # The last has a condition number near 10⁵, so rounding L to float32 alone costs about 1 %.
    [(30, 1, 1e-5), (360_000, 1, 1e-5), (360_000, 0.01, 3e-2)],
    ids=["a word", "an hour", "an hour on a few Gaussians"],
)
def test_posteriors_match_slow_mathematics(rank, frames, evenness, tolerance, rng):
    model = random_model(rng, 32, 30, rank)
    statistics = draw(model, 3, rng, frames, evenness)
    means, covariances = slow_posterior(model, statistics)
    found_means, found_covariances = model.posterior(statistics)
    assert error(model.transform(statistics), means) < tolerance
    assert error(found_means, means) < tolerance
    assert error(found_covariances, covariances) < tolerance
    assert np.linalg.eigvalsh(found_covariances.astype(float)).min() > 0


def test_a_segment_without_frames_gets_the_prior(rng):
    means, covariances = random_model(rng).posterior(
        BaumWelch(np.zeros((1, 12)), np.zeros((1, 48)))
    )
    assert not means.any()
    assert_array_equal(covariances[0], np.eye(5))


@pytest.mark.parametrize(("dim", "rank"), [(4, 20), (110, 60)])
def test_an_iteration_matches_slow_mathematics(dim, rank, rng):
    model = random_model(rng, dim=dim, rank=rank)
    statistics = draw(random_model(rng, dim=dim), 300, rng)
    means, covariances = slow_posterior(model, statistics)
    second = covariances + means[:, :, None] * means[:, None]
    weighted = np.einsum("nc,nij->cij", statistics.counts, second)
    cross = (statistics.sums.T @ means).reshape(model.loadings_.shape)
    wanted = cross @ np.linalg.inv(weighted) @ np.linalg.cholesky(second.mean(axis=0))
    assert error(model.reestimated(model.accumulate([statistics])).loadings_, wanted) < 1e-4


def test_em_never_lowers_the_likelihood(rng):
    statistics = draw(random_model(rng), 200, rng)
    blanks = (TotalVariability(rank=5, iterations=n, rough_iterations=0) for n in range(1, 8))
    models = (blank.fit(statistics) for blank in blanks)
    gains = np.diff([log_likelihood(model, statistics) for model in models])
    assert gains[0] > 0.1
    assert gains.min() > -1e-5


def test_a_planted_subspace_is_recovered_with_a_standard_prior(rng):
    truth = random_model(rng)
    statistics = draw(truth, 3000, rng)
    model = TotalVariability(rank=5, iterations=8).fit(statistics)
    found, planted = (each.loadings_.reshape(-1, 5) for each in (model, truth))
    assert np.degrees(subspace_angles(found, planted)).max() < 3
    # Plain EM takes hundreds of iterations to get the scale right. Minimum divergence does it.
    assert error(found @ found.T, planted @ planted.T) < 0.1
    means, covariances = model.posterior(statistics)
    assert_allclose(means.T @ means / len(means) + covariances.mean(axis=0), np.eye(5), atol=0.01)


def test_ivectors_ignore_batching_and_order(rng):
    model = random_model(rng, rank=150)
    statistics = draw(model, 300, rng)
    together, order = model.transform(statistics), rng.permutation(300)
    assert_allclose(model.transform(statistics[order]), together[order], atol=1e-5)
    assert_allclose(model.transform(statistics[299:]), together[299:], atol=1e-5)
    assert_allclose(model.posterior(statistics[:100])[0], together[:100], atol=1e-5)
    assert model.transform(statistics[:0]).shape == (0, 150)


def test_moments_keep_their_digits_over_many_batches(rng):
    model = random_model(rng)
    batches = [draw(model, 2, rng) for _ in range(7)]
    once, often = model.accumulate(batches), model.accumulate(batches * 500)
    assert error(often.weighted / 500, once.weighted) < 5e-5
    assert error(often.cross / 500, once.cross) < 5e-5


def test_a_part_that_owns_a_gaussian_can_be_taken_out_again(rng):
    model = random_model(rng, rank=30)
    owner, others = draw(model, 20, rng, frames=300_000), draw(model, 60, rng)
    others.counts[:, 0], others.sums[:, :4] = 1e-6, 1e-5
    owned, wanted = model.accumulate([owner[:9], owner[9:]]), model.accumulate([others])
    total = owned.double_precision()
    total += wanted
    found = model.reestimated(total - owned).loadings_
    assert error(found, model.reestimated(wanted).loadings_) < 1e-4


def test_moments_add_and_subtract(rng):
    model = random_model(rng)
    statistics = draw(model, 100, rng)
    total = model.accumulate([statistics[:30], statistics[30:31], statistics[31:]])
    rest = total - model.accumulate([statistics[:30]])
    wanted = model.accumulate([statistics[30:]])
    assert rest.segments == 70
    assert error(rest.weighted, wanted.weighted) < 1e-5
    assert error(rest.cross, wanted.cross) < 1e-5


def test_models_of_different_parts_can_share_coordinates(rng):
    model = random_model(rng)
    statistics = draw(model, 400, rng)
    lopsided = statistics[abs(model.transform(statistics)[:, 0]) > 1]
    total, part = model.accumulate([statistics]), model.accumulate([lopsided])
    whole = model.reestimated(total).loadings_
    assert error(model.reestimated(part, prior_from=total).loadings_, whole) < 0.1
    assert error(model.reestimated(part).loadings_, whole) > 0.2


def test_the_thread_count_changes_no_bit(rng, monkeypatch):
    statistics = draw(random_model(rng), 600, rng)

    def ivectors(threads):
        monkeypatch.setenv("BREVOX_THREADS", threads)
        return TotalVariability(rank=20, iterations=2).fit(statistics).transform(statistics)

    assert_array_equal(ivectors("1"), ivectors("3"))


def test_few_segments_and_an_unvisited_gaussian_can_be_fitted(rng):
    statistics = draw(random_model(rng), 3, rng)
    statistics.counts[:, 0] = statistics.sums[:, :4] = 0
    model = TotalVariability(rank=60, iterations=10).fit(statistics)
    assert not model.loadings_[0].any()
    assert np.isfinite(model.transform(statistics)).all()


def test_unusable_statistics_are_refused(rng):
    model = random_model(rng)
    statistics = draw(model, 5, rng)
    for method in ("transform", "posterior"):
        with pytest.raises(NotFitted):
            getattr(TotalVariability(), method)(statistics)
        with pytest.raises(InputError, match="another background model"):
            getattr(random_model(rng, components=6, dim=8), method)(statistics)
    with pytest.raises(InputError, match="no segments"):
        TotalVariability().fit(statistics[:0])


def test_an_extractor_joins_features_statistics_and_ivectors():
    extractor = IvectorExtractor(ubm=Ubm(components=4), total_variability=TotalVariability(rank=2))
    analyser = Analyser(Framing(), RelativeVad(), [extractor.front_end])
    clips = sorted((Path(__file__).parents[2] / "examples").glob("*.flac"))
    segments = [analyser.speech(analyser.analyse(read(clip, 16000))) for clip in clips]
    with pytest.raises(NotFitted):
        extractor.embed(segments)
    extractor.ubm.fit(np.vstack([segment.features(extractor.front_end) for segment in segments]))
    statistics = extractor.statistics(segments)
    seconds = [segment.seconds for segment in segments]
    assert_allclose(statistics.counts.sum(axis=1) / 100, seconds, rtol=1e-5)
    model = extractor.total_variability.fit(statistics)
    assert error(extractor.embed(segments), slow_posterior(model, statistics)[0]) < 1e-4
