import numpy as np
import pytest

from brevox.core.errors import InputError
from brevox.extractors import BaumWelch, Residual, TotalVariability
from brevox.extractors.residual import residual_scatters

COMPONENTS, DIM, RANK = 6, 5, 2


@pytest.fixture
def model(rng):
    loadings = rng.normal(0, 0.3, (COMPONENTS, DIM, RANK)).astype(np.float32)
    return TotalVariability(rank=RANK, loadings_=loadings)


def pieces(rng, model, recordings, each=4):
    """Beyond the loadings, voices differ in each Gaussian's first feature only."""
    shifts = np.einsum("cdr,nr->ncd", model.loadings_, rng.normal(size=(recordings, RANK)))
    shifts[..., 0] += rng.normal(0, 0.5, (recordings, COMPONENTS))
    counts = rng.uniform(5, 30, (recordings * each, COMPONENTS, 1))
    sums = counts * shifts.repeat(each, axis=0)
    sums += np.sqrt(counts) * rng.normal(size=sums.shape)
    return BaumWelch(counts[..., 0].astype("f"), sums.reshape(len(sums), -1).astype("f"))


def test_it_keeps_the_direction_that_lasts_between_pieces(rng, model):
    scatters = residual_scatters(model, [pieces(rng, model, 400)])
    axes = Residual(directions=1).estimated(scatters).axes_[..., 0].astype(float)
    assert (abs(axes[:, 0]) / np.linalg.norm(axes, axis=1)).min() > 0.9


def test_it_equals_the_formula_gaussian_by_gaussian(rng, model):
    statistics = pieces(rng, model, 20)
    residual = Residual(directions=3).estimated(residual_scatters(model, [statistics]))
    ivectors = model.transform(statistics)
    found = residual.transform(model, statistics, ivectors)
    for row in range(3):
        sums, counts = statistics.sums[row].reshape(COMPONENTS, DIM), statistics.counts[row]
        expected = np.concatenate(
            [
                (f - n * loadings @ ivectors[row]) / np.sqrt(n + 3) @ axes.astype(float)
                for f, n, loadings, axes in zip(
                    sums, counts, model.loadings_, residual.axes_, strict=True
                )
            ]
        )
        assert found[row] == pytest.approx(expected / np.linalg.norm(expected), abs=1e-5)


def test_pieces_of_one_voice_have_like_residuals(rng, model):
    residual = Residual(directions=2).estimated(residual_scatters(model, [pieces(rng, model, 200)]))
    strangers = pieces(rng, model, 200, each=2)
    rows = residual.transform(model, strangers, model.transform(strangers))
    assert np.vecdot(rows[::2], rows[1::2]).mean() > 0.5
    assert abs(np.vecdot(rows[1:-1:2], rows[2::2]).mean()) < 0.1


def test_more_directions_than_features_are_refused(rng, model):
    with pytest.raises(InputError, match="in 5 features has no 6 directions"):
        Residual(directions=6).estimated(residual_scatters(model, [pieces(rng, model, 5)]))
