"""What every stage promises, checked through `Backend`."""

import subprocess
import sys
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from backend.synthetic import Population, equal_error_rate, with_cuts
from numpy.testing import assert_allclose, assert_array_equal

from brevox.backend import Backend, Centre, Cohort, Cosine, Lda, LengthNorm, Plda, ResidualCosine
from brevox.core.errors import InputError, NotFitted

TRANSFORMS = ["centre", "whiten", "lw", "lda", "wccn", "mapping"]
RECIPES = {
    **{kind: {"transforms": [{"kind": kind}], "scorer": {"kind": "cosine"}} for kind in TRANSFORMS},
    "plda": {"scorer": {"kind": "plda"}},
    "modified_prior": {"scorer": {"kind": "modified_prior", "scoring": "exact", "iterations": 20}},
    "chain": {
        "transforms": [{"kind": kind} for kind in ("whiten", "length_norm", "lda")],
        "scorer": {"kind": "plda"},
    },
}


@pytest.fixture(params=RECIPES)
def backend(request):
    return msgspec.convert(RECIPES[request.param], Backend)


def corpus(rng, population, counts):
    cutters = {3: lambda rng, long: long + 0.5 * rng.normal(size=long.shape)}
    return with_cuts(rng, *population.draw(rng, counts), cutters)


@pytest.fixture
def data(rng):
    return corpus(rng, Population.random(rng), rng.integers(1, 5, 30))


def scores(backend, data):
    side = backend.prepare(data)
    return side.matrix(side)


def test_training_ignores_order_and_the_type_of_labels(rng, backend, data):
    expected = scores(backend.fit(data), data)
    named = replace(data, speakers=data.speakers.astype(str), sessions=data.sessions.astype(object))
    backend.fit(named[rng.permutation(len(data))])
    assert_allclose(scores(backend, data), expected, atol=1e-7)


def test_a_score_ignores_the_rest_of_the_batch(backend, data):
    together = scores(backend.fit(data), data)
    alone = backend.prepare(data[:1]).pairs(backend.prepare(data[-1:]))
    assert alone.item() == pytest.approx(together[0, -1])


def test_refitting_forgets_the_earlier_data(rng, backend, data):
    expected = scores(backend.fit(data), data)
    other = corpus(rng, Population.random(rng, dim=4), [3] * 10)
    scores(backend.fit(other), other)
    assert_array_equal(scores(backend.fit(data), data), expected)


def test_refitting_with_a_cohort_forgets_the_scale_of_raw_scores(data):
    backend = Backend(scorer=Cosine(), residual=ResidualCosine(start_=4, stop_=6)).fit(data)
    assert backend.residual.score_deviation_ < 1
    backend.cohort = Cohort()
    assert backend.fit(data).residual.score_deviation_ == 1


def test_inputs_are_left_untouched(backend, data):
    before = data.vectors.copy()
    scores(backend.fit(data), data)
    assert_array_equal(data.vectors, before)


def test_the_fields_alone_restore_a_stage(backend, data):
    expected = scores(backend.fit(data), data)
    stored = msgspec.json.encode(backend, enc_hook=np.ndarray.tolist)
    restored = msgspec.json.decode(stored, type=Backend, dec_hook=lambda _, rows: np.array(rows))
    assert_allclose(scores(restored, data), expected, atol=1e-10)


@pytest.mark.parametrize(("dim", "counts"), [(100, [2] * 10), (20, [1, 1, 1, 9, 9]), (20, [9] * 3)])
def test_scant_data_give_sane_scores_on_new_speakers(rng, backend, dim, counts):
    population = Population.random(rng, dim, dim // 5)
    training, unseen = corpus(rng, population, counts), corpus(rng, population, [2] * 50)[:100]
    for vectors in (training.vectors, unseen.vectors):
        vectors[:, 0], vectors[:, 1] = 3.3, vectors[:, 2]
    matrix = scores(backend.fit(training), unseen)[::2, 1::2]
    assert np.abs(matrix).max() < 5000
    assert equal_error_rate(matrix) < 0.3


def test_use_before_fit_is_refused(backend, data):
    with pytest.raises(NotFitted):
        backend.prepare(data)


def test_unusable_vectors_are_refused(backend, data):
    backend.fit(data)
    with pytest.raises(InputError, match="5 dimensions, but 6"):
        backend.prepare(replace(data, vectors=data.vectors[:, :5]))
    data.vectors[3, 0] = np.nan
    with pytest.raises(InputError, match=r"row 3 .* NaN"):
        backend.fit(data)


@pytest.mark.parametrize("name", sorted(set(RECIPES) - {"centre"}))
def test_identical_vectors_are_refused(name, data):
    with pytest.raises(InputError, match="all identical"):
        msgspec.convert(RECIPES[name], Backend).fit(replace(data, vectors=0 * data.vectors + 0.1))


def test_each_stage_learns_from_the_one_before(data):
    backend = Backend(transforms=[Centre(fit_on="long"), LengthNorm()], scorer=Plda(fit_on="cuts"))
    long = data.qualities.seconds == 60
    vectors = LengthNorm().transform(data.vectors - data.vectors[long].mean(axis=0))
    expected = Plda().fit(vectors[~long], data.speakers[~long]).score(vectors, vectors)
    assert_allclose(scores(backend.fit(data), data), expected)


def test_missing_or_misaligned_labels_are_refused(data):
    with pytest.raises(InputError, match="speaker label"):
        Lda().fit(data.vectors)
    with pytest.raises(InputError, match="one per row"):
        Lda().fit(data.vectors, data.speakers[1:])


@pytest.mark.parametrize("unknown", ["", None, np.nan])
def test_unknown_speakers_are_not_taken_for_one_person(data, unknown):
    speakers, is_unknown = data.speakers.astype(object), data.speakers < 10
    speakers[is_unknown] = unknown
    expected = Plda().fit(data.vectors[~is_unknown], data.speakers[~is_unknown])
    assert_allclose(Plda().fit(data.vectors, speakers).within_, expected.within_)
    nobody = [unknown] * len(data)
    assert_allclose(Centre().fit(data.vectors, nobody).mean_, data.vectors.mean(axis=0))
    with pytest.raises(InputError, match="speaker label"):
        Plda().fit(data.vectors, nobody)


@pytest.mark.parametrize("settings", [{"rank": 0}, {"shrinkage": 1.5}, {"fit_on": "short"}])
def test_settings_given_in_code_are_checked(data, settings):
    with pytest.raises(InputError, match=f"Plda setting {next(iter(settings))}"):
        Plda(**settings).fit(data.vectors, data.speakers)


def test_settings_may_be_numpy_numbers(data):
    plda = Plda(rank=np.int64(2), tolerance=np.float64(1)).fit(data.vectors, data.speakers)
    assert plda.loading_.shape == (6, 2)


def test_importing_stays_light():
    code = "import sys, brevox.backend, brevox.calibration; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"scipy", b"sklearn", b"polars"} & set(loaded.split())
