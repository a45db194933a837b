"""The joint model of one extractor's vectors.

    long vector    x = speaker + recording       speaker ~ N(0, B), recording ~ N(0, w S)
    any segment    y = m(q) + A(q) x + noise     noise ~ N(0, c(q) S)

The qualities q are seconds of speech, bandwidth and SNR. Regressing cuts on their own long
versions gives m and the scalars A and c without speaker labels; this is the relation behind
Ben Kheder's mapping, and A = 1 with a power law for c is Hong's prior. In the basis where
S = I and B = diag(ψ), a segment brings a = √ψ A (y − m) / s and p = ψ A² / s, for
s = A² w + c. A telephone line also turns vectors, which no scalar can undo, so narrow-band
ones first go through a full linear mapping to their wide-band long versions.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from brevox.backend.covariance import SpeakerStatistics, Spectrum, discriminants, shrink
from brevox.backend.graded import GradedEvidence
from brevox.backend.transforms import unit_length
from brevox.core.arrays import Array
from brevox.core.stage import Stage

# The within-speaker covariance is far better known than B, so it is shrunk later.
_WITHIN_SHRINKAGE_POWER = 4
_LONG_VARIATION_WEIGHT = 0.3
_MAPPING_RIDGE = 1.0
_LEAST_GAIN, _LEAST_SPEAKER_SHARE = 0.02, 0.1


@dataclass(frozen=True)
class Terms:
    """What the model uses of n segments' qualities."""

    design: Array
    """(n, k), with rows that m, A and log c are linear in. The first column is 1."""
    narrowness: Array
    shortfall: Array


@dataclass(frozen=True)
class Structure:
    """How the training rows relate. Rows without a speaker have −1."""

    speakers: Array
    is_long: Array
    long: Array
    short: Array
    """The two rows of each (long, short) pair."""


class JointBlock(Stage, kw_only=True):
    centre: Array
    narrow_mapping: Array | None
    """(dim + 1, dim), with the offset last."""
    projection: Array
    """(dim, dim), to the basis where S = I and B is diagonal."""
    between: Array
    """ψ"""
    recording: float
    """w"""
    shifts: Array
    gains: Array
    log_noises: Array
    """The coefficients of m, (k, dim), and of A and log c, (k,)."""

    def centred(self, vectors: Array, terms: Terms) -> Array:
        """y − m, in the model's basis."""
        points = _wide_band_points(vectors - self.centre, terms.narrowness, self.narrow_mapping)
        return np.asarray(points @ self.projection - terms.design @ self.shifts)

    def evidence(self, vectors: Array, terms: Terms) -> GradedEvidence:
        gain = np.maximum(terms.design @ self.gains, _LEAST_GAIN)
        spread = (
            gain**2 * self.recording + np.exp(terms.design @ self.log_noises)
        ) / terms.shortfall
        linear = self.centred(vectors, terms)
        linear *= (gain / spread)[:, None]
        return GradedEvidence(linear * np.sqrt(self.between), gain**2 / spread, self.between)

    @classmethod
    def learn(cls, vectors: Array, terms: Terms, rows: Structure, shrinkage: float) -> Self:
        is_wide = terms.narrowness <= np.median(terms.narrowness[rows.is_long]) + 0.25
        centre = vectors[is_wide].mean(axis=0)
        points = unit_length(vectors - centre)
        narrow = (terms.narrowness[rows.short] > 0.75) & is_wide[rows.long]
        mapping = _narrow_mapping(points[rows.short[narrow]], points[rows.long[narrow]])
        points = _wide_band_points(points, terms.narrowness, mapping)

        labelled = rows.speakers >= 0
        every = _statistics(points, rows.speakers, labelled & is_wide)
        repeated = labelled & rows.is_long
        long = _statistics(points, rows.speakers, repeated) if _repeats(rows, repeated) else every
        within = every.within_scatter / _freedom(every)
        if long is not every:
            within = within + _LONG_VARIATION_WEIGHT * long.within_scatter / _freedom(long)
        softening = shrinkage**_WITHIN_SHRINKAGE_POWER
        between = shrink(np.atleast_2d(np.cov(every.means.T)), shrinkage)
        spectrum = Spectrum.of(within, "within-speaker covariance", softening)
        ratios, projection = discriminants(between, spectrum, len(between))
        if mapping is not None:
            mapping = _damped(mapping, spectrum)
            points = _wide_band_points(vectors - centre, terms.narrowness, mapping)
        points = points @ projection

        mean = points[rows.is_long].mean(axis=0)
        total = points[rows.is_long].var(axis=0).mean()
        recording = _typical_variation(
            points, rows.speakers, repeated if long is not every else labelled
        )
        speaker = max(total - recording, _LEAST_SPEAKER_SHARE * total)
        shifts, gains, log_noises = _regress(
            points[rows.short], points[rows.long] - mean, terms.design[rows.short], total
        )
        if len(rows.short) == 0:
            shifts[0] = mean
        return cls(
            centre=centre,
            narrow_mapping=mapping,
            projection=projection.astype(np.float32),
            between=np.maximum(ratios * speaker / ratios.mean(), 1e-9),
            recording=float(recording),
            shifts=shifts * (1 - softening),
            gains=gains,
            log_noises=log_noises,
        )


def _wide_band_points(centred: Array, narrowness: Array, mapping: Array | None) -> Array:
    points, narrow = unit_length(centred), np.flatnonzero(narrowness)
    if mapping is None or len(narrow) == 0:
        return points
    mapped, share = (
        unit_length(points[narrow] @ mapping[:-1] + mapping[-1]),
        narrowness[narrow, None],
    )
    points[narrow] = unit_length(share * mapped + (1 - share) * points[narrow])
    return points


def _narrow_mapping(narrow: Array, wide: Array) -> Array | None:
    """Regression of wide on narrow, if there are enough pairs.

    The ridge pulls towards a multiple of the identity. Pulled towards zero, the mapping would
    erase every direction in which the training voices happen not to differ.
    """
    count, dim = narrow.shape
    if count < 2 * dim:
        return None
    centred = narrow - narrow.mean(axis=0)
    scatter = centred.T @ centred
    ridge = _MAPPING_RIDGE * np.trace(scatter) / dim * np.eye(dim)
    gain = np.vdot(centred, wide) / np.trace(scatter)
    slope = np.linalg.solve(scatter + ridge, centred.T @ wide + gain * ridge)
    return np.vstack([slope, wide.mean(axis=0) - narrow.mean(axis=0) @ slope]).astype(np.float32)


def _damped(mapping: Array, within: Spectrum) -> Array:
    """The mapping errs about equally in every direction, and whitening by S would magnify its
    errors where S is small. This has a mapped vector whitened by S plus S's mean variance."""
    kept = within.variances / (within.variances + within.variances.mean())
    return np.asarray(mapping @ (within.axes * kept) @ within.axes.T, np.float32)


def _statistics(points: Array, speakers: Array, chosen: Array) -> SpeakerStatistics:
    codes = np.unique(speakers[chosen], return_inverse=True)[1]
    statistics = SpeakerStatistics.of(points[chosen], codes)
    statistics.speaker_rank(1, "the joint model")
    return statistics


def _freedom(statistics: SpeakerStatistics) -> int:
    return statistics.vector_count - len(statistics.counts)


def _repeats(rows: Structure, chosen: Array) -> bool:
    return 1 < len(np.unique(rows.speakers[chosen])) < int(chosen.sum())


def _typical_variation(points: Array, speakers: Array, chosen: Array) -> float:
    """w, by the median: the few speakers who change a lot are left to the calibration's tail."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(speakers[rows], kind="stable")]
    same = speakers[rows[1:]] == speakers[rows[:-1]]
    steps = points[rows[1:][same]] - points[rows[:-1][same]]
    return float(np.median((steps**2).mean(axis=1))) / 2 + 1e-6


def _regress(short: Array, long: Array, design: Array, total: float) -> tuple[Array, Array, Array]:
    """The coefficients of m, A and log c, by least squares.

    A light ridge settles the terms that no pair exercises. With no pairs, m = 0 and A = 1.
    """
    (count, dim), width = short.shape, design.shape[1]
    first = np.eye(width)[0]
    if count == 0:
        return np.zeros((width, dim)), first, first * np.log(1e-3 * total)
    ridge = np.diag(1e-3 + (1 - first) * (1 + 1e-4 * count))
    inverse = np.linalg.inv(design.T @ design + ridge)
    energy = np.vecdot(long, long) / (dim * total)
    weighted = np.linalg.inv((design.T * energy) @ design + ridge)
    gain = np.zeros(count)
    for _ in range(2):
        shifts = inverse @ (design.T @ short - (design.T * gain) @ long)
        centred = short - design @ shifts
        gains = weighted @ (design.T @ np.vecdot(centred, long) / (dim * total))
        gain = design @ gains
    centred -= gain[:, None] * long
    noise = np.vecdot(centred, centred) / dim + 1e-6 * total
    return shifts, gains, inverse @ (design.T @ np.log(noise))
