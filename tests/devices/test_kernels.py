"""Every stage gives NumPy's answers, as NumPy arrays, on a device."""

from copy import copy

import numpy as np
import pytest

from brevox.backend import Evidence, score_trials
from brevox.backend.combined import Standardised, Summed
from brevox.backend.factors import Factors
from brevox.backend.graded import GradedEvidence
from brevox.core.devices import to_numpy
from brevox.extractors import BaumWelch, Observation, TotalVariability, Ubm
from brevox.features import Fbank, Mfcc, fbank


@pytest.fixture
def agree(on_device):
    def check(work, tolerance):
        """`work` gives a list of arrays."""
        wanted = work()
        with on_device():
            found = work()
        for ours, numpys in zip(found, wanted, strict=True):
            assert type(ours) is np.ndarray
            assert (ours.shape, ours.dtype) == (numpys.shape, numpys.dtype)
            assert np.linalg.norm(ours - numpys) <= tolerance * np.linalg.norm(numpys)

    return check


def clustered(rng, count, dim=6):
    return (rng.normal(size=(count, dim)) + 3 * rng.integers(2, size=(count, dim))).astype("f4")


def drawn_statistics(rng, count, components=12, dim=9):
    counts = (200 * rng.dirichlet(np.ones(components), count)).astype("f4")
    each = counts.repeat(dim, axis=1)
    shifts = rng.normal(size=(count, 8)) @ rng.normal(0, 0.2, (8, components * dim))
    return BaumWelch(counts, rng.normal(each * shifts, np.sqrt(each)).astype("f4"))


@pytest.mark.parametrize("settings", [Mfcc(), Mfcc(first="drop", range_db=60), Fbank(bins=80)])
@pytest.mark.parametrize("length", [0, 399, 400, 50_000])
def test_features(agree, settings, length, rng):
    samples = rng.normal(0.01, 0.1, length).astype("f4")[::-1]
    samples.flags.writeable = False
    agree(lambda: [fbank(samples, 16000, settings)], 1e-5)


def test_ubm_training(agree, rng):
    frames = clustered(rng, 20_000)

    def work():
        ubm = Ubm(components=8, iterations=2).fit(frames)
        return [ubm.weights_, ubm.means_, ubm.variances_, np.array(ubm.history_)]

    agree(work, 1e-3)


def test_statistics(agree, rng):
    frames, mixing = clustered(rng, 3000), rng.normal(size=(6, 4))
    ubm = Ubm(components=64, iterations=1).fit(frames)
    observation = Observation().fit(ubm, frames, frames @ mixing)
    segments = [clustered(rng, count) for count in (1, 300, 9000, 7, *[20] * 20)]
    observed = [segment @ mixing for segment in segments]

    def work():
        plain, other = ubm.transform(segments), observation.transform(ubm, segments, observed)
        near = np.array([weights.sum() for _, weights in ubm.members(segments[2], 1e-4)])
        return [plain.counts, plain.sums, other.counts, other.sums, near]

    agree(work, 1e-4)
    agree(lambda: [ubm.transform([]).sums], 0)


@pytest.mark.parametrize(("rank", "count"), [(1, 5), (20, 1), (70, 300)])
def test_extractor_training_and_extraction(agree, rank, count, rng):
    statistics = drawn_statistics(rng, count)
    start = TotalVariability(rank=rank, iterations=3)
    agree(lambda: [copy(start).fit(statistics).loadings_], 1e-3)
    model = start.fit(statistics)
    model.loadings_ = model.loadings_.astype(np.float16)
    model.forget_derived()
    agree(lambda: [model.transform(statistics), *model.posterior(statistics)], 1e-4)


def test_moments_of_different_devices_add_and_subtract(on_device, rng):
    statistics = drawn_statistics(rng, 60)
    model = TotalVariability(rank=10, iterations=1).fit(statistics)
    first, second = model.accumulate([statistics[:20]]), model.accumulate([statistics[20:]])
    with on_device():
        total = model.accumulate([statistics[20:]])
        total += first
        rest = total - first
    assert to_numpy(rest.weighted) == pytest.approx(second.weighted, rel=1e-3, abs=1e-2)
    wanted = model.reestimated(second).loadings_
    assert model.reestimated(rest).loadings_ == pytest.approx(wanted, abs=1e-3)


def graded(rng, count):
    precision = np.geomspace(3, 0.01, 19)
    return GradedEvidence(rng.normal(size=(count, 19)), rng.uniform(0.1, 2, count), precision)


SIDES = {
    "factors": lambda rng, n: Factors(rng.normal(size=(n, 19))),
    "shared": lambda rng, n: Evidence(rng.normal(size=(n, 19)), np.linspace(3, 1, 19)),
    "varied": lambda rng, n: Evidence(rng.normal(size=(n, 19)), rng.uniform(1, 3, (n, 19))),
    "graded": graded,
    "combined": lambda rng, n: Standardised(
        Summed([graded(rng, n), graded(rng, n)]), rng.normal(size=n), rng.uniform(1, 2, n)
    ),
}


@pytest.mark.parametrize(
    "kinds", [*((kind, kind) for kind in SIDES), ("shared", "varied"), ("varied", "shared")]
)
def test_scoring(agree, kinds, rng):
    enrol, test = SIDES[kinds[0]](rng, 30), SIDES[kinds[1]](rng, 100)
    dense, scattered = np.indices((30, 100)).reshape(2, -1), (np.arange(30), np.arange(30) * 3)

    def work():
        blocks = [enrol.matrix(test), enrol[:2].matrix(test), enrol[:2].matrix(test[:3])]
        lists = [score_trials(enrol, test, *rows) for rows in (dense, scattered)]
        return [*blocks, *lists, enrol.pairs(test[:30])]

    # A few graded rows meet many in single precision.
    agree(work, 1e-6 if kinds[0] in ("graded", "combined") else 1e-12)
