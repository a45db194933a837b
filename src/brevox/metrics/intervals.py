"""Confidence intervals from resampling speakers.

Trials that share a speaker are not independent, so resampling trials gives intervals that are
far too narrow. Here speakers are drawn with replacement. A trial between speakers drawn m and n
times counts m·n times, and a trial within one speaker counts m times. Only the weights change
between resamples, so the scores are sorted once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.metrics.costs import DEFAULT_PRESET, Preset, operating_points
from brevox.metrics.roc import Roc
from brevox.metrics.scored import check_trials
from brevox.metrics.summary import miscalibration

MIN_SPEAKERS = 4
"""Fewer have too few distinct resamples to show any spread."""


@dataclass(frozen=True)
class Interval:
    value: float
    """On the trials as they are."""
    low: float
    high: float


@dataclass(frozen=True)
class Intervals:
    """Named as in `Metrics`."""

    eer: Interval
    min_dcf: Interval
    act_dcf: Interval
    cllr: Interval
    min_cllr: Interval
    c_mc: Interval
    r_mc: Interval | None
    """None when minCllr is 0 in any resample."""

    def estimate(self, metric: str) -> Interval | float | None:
        """The field of that name, or Rmc's bare value where it has no interval."""
        interval: Interval | None = getattr(self, metric)
        return interval or miscalibration(self.cllr.value, self.min_cllr.value)[1]


def confidence_intervals(
    scores: ArrayLike,
    is_target: ArrayLike,
    enrol_speakers: ArrayLike,
    test_speakers: ArrayLike,
    preset: Preset = DEFAULT_PRESET,
    *,
    level: float = 0.95,
    resamples: int = 500,
    seed: int = 0,
) -> Intervals:
    """Percentile intervals. Every array has one entry per trial."""
    (drawn,) = _resample(
        [scores], is_target, enrol_speakers, test_speakers, preset, resamples, seed
    )
    return _percentiles(drawn, level)


def difference_intervals(
    scores: ArrayLike,
    baseline: ArrayLike,
    is_target: ArrayLike,
    enrol_speakers: ArrayLike,
    test_speakers: ArrayLike,
    preset: Preset = DEFAULT_PRESET,
    *,
    level: float = 0.95,
    resamples: int = 500,
    seed: int = 0,
) -> Intervals:
    """Each metric of `scores` minus that of `baseline`, on the same trials and resamples."""
    ours, theirs = _resample(
        [scores, baseline], is_target, enrol_speakers, test_speakers, preset, resamples, seed
    )
    return _percentiles(ours - theirs, level)


def resampled_eers(
    scores: ArrayLike,
    is_target: ArrayLike,
    enrol_speakers: ArrayLike,
    test_speakers: ArrayLike,
    *,
    resamples: int = 500,
    seed: int = 0,
) -> Array:
    """The EER of the trials as they are, then of each resample, for `percentile_interval`.

    Systems scored on the same trials meet the same resamples, so their results may be subtracted.
    """
    trials = is_target, enrol_speakers, test_speakers
    return _resample([scores], *trials, DEFAULT_PRESET, resamples, seed, _System.eer)[0, :, 0]


def percentile_interval(drawn: Array, level: float = 0.95) -> Interval:
    """From a value followed by its resampled values."""
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95, not {level}")
    value, (low, high) = drawn[0], np.quantile(drawn[1:], [(1 - level) / 2, (1 + level) / 2])
    # A resample has fewer distinct trials, which flatters minCllr; the percentiles of Cmc and
    # Rmc can then lie wholly above the value.
    return Interval(float(value), float(min(low, value)), float(max(high, value)))


class _SortedClass:
    """The trials of one class in order of score, for sums under changing weights."""

    def __init__(self, scores: Array, pairs: Array, sign: int) -> None:
        order = np.argsort(scores)
        self.scores, self.pairs = scores[order], pairs[order]
        self.bits_by_pair = np.bincount(pairs, np.logaddexp(0, sign * scores) / np.log(2))
        self._running = np.zeros(len(scores) + 1, dtype=np.int64)

    def weigh(self, pair_weights: Array, cuts: Array) -> tuple[Array, float]:
        """The weight of the first trials up to each of `cuts`, and the total loss in bits."""
        np.cumsum(pair_weights.take(self.pairs), out=self._running[1:])
        bits = self.bits_by_pair @ pair_weights[: len(self.bits_by_pair)]
        return self._running[cuts], float(bits)


class _System:
    def __init__(self, scores: Array, is_target: Array, pairs: Array, preset: Preset) -> None:
        self.points = operating_points(preset)
        self.targets = _SortedClass(scores[is_target], pairs[is_target], sign=-1)
        self.nontargets = _SortedClass(scores[~is_target], pairs[~is_target], sign=1)
        roc = Roc.from_sorted(self.targets.scores, self.nontargets.scores)
        thresholds = [point.threshold for point in self.points]
        # The decision thresholds go first, then the corners of the ROC.
        self.target_cuts, self.nontarget_cuts = (
            np.r_[np.searchsorted(side.scores, thresholds, side="right"), corners]
            for side, corners in ((self.targets, roc.targets), (self.nontargets, roc.nontargets))
        )

    def eer(self, pair_weights: Array) -> list[float] | None:
        """The first value of `measure`, at a fraction of its cost."""
        corners = slice(len(self.points), None)
        targets, _ = self.targets.weigh(pair_weights, self.target_cuts[corners])
        nontargets, _ = self.nontargets.weigh(pair_weights, self.nontarget_cuts[corners])
        return [Roc(targets, nontargets).eer()] if targets[-1] and nontargets[-1] else None

    def measure(self, pair_weights: Array) -> list[float] | None:
        """The fields of `Intervals`, or None if the weights leave a class empty."""
        targets, target_bits = self.targets.weigh(pair_weights, self.target_cuts)
        nontargets, nontarget_bits = self.nontargets.weigh(pair_weights, self.nontarget_cuts)
        if not (targets[-1] and nontargets[-1]):
            return None
        roc = Roc(targets[len(self.points) :], nontargets[len(self.points) :])
        act_dcf = fmean(
            point.cost(targets[k] / targets[-1], 1 - nontargets[k] / nontargets[-1])
            for k, point in enumerate(self.points)
        )
        min_dcf = fmean(map(roc.min_dcf, self.points))
        cllr = (target_bits / targets[-1] + nontarget_bits / nontargets[-1]) / 2
        min_cllr = roc.min_cross_entropy()
        c_mc, r_mc = miscalibration(cllr, min_cllr)
        return [roc.eer(), min_dcf, act_dcf, cllr, min_cllr, c_mc, np.nan if r_mc is None else r_mc]


def _resample(
    scores: Sequence[ArrayLike],
    is_target: ArrayLike,
    enrol_speakers: ArrayLike,
    test_speakers: ArrayLike,
    preset: Preset,
    resamples: int,
    seed: int,
    measure: Callable[[_System, Array], list[float] | None] = _System.measure,
) -> Array:
    """(systems, 1 + usable resamples, metrics); the trials as they are come first."""
    checked = [check_trials(system, is_target) for system in scores]
    if not np.shape(enrol_speakers) == np.shape(test_speakers) == np.shape(is_target):
        raise InputError("every trial needs one enrolment speaker and one test speaker")
    names, codes = np.unique(np.stack([enrol_speakers, test_speakers]), return_inverse=True)
    if len(names) < MIN_SPEAKERS:
        raise InputError(f"intervals need at least {MIN_SPEAKERS} speakers, not {len(names)}")
    distinct, pairs = np.unique(codes[0] * len(names) + codes[1], return_inverse=True)
    systems = [_System(values, labels, pairs, preset) for values, labels in checked]
    draws = _pair_weights(*np.divmod(distinct, len(names)), len(names), resamples, seed)
    measured = [[measure(system, weights) for system in systems] for weights in draws]
    usable = [row for row in measured if None not in row]
    if len(usable) < 2:
        raise InputError("no resample held both targets and non-targets; ask for more resamples")
    return np.array(usable).swapaxes(0, 1)


def _pair_weights(
    enrol: Array, test: Array, speakers: int, resamples: int, seed: int
) -> Iterator[Array]:
    rng = np.random.default_rng(seed)
    different = enrol != test
    yield np.ones(len(enrol), dtype=np.int64)
    for _ in range(resamples):
        drawn = np.bincount(rng.integers(speakers, size=speakers), minlength=speakers)
        yield drawn[enrol] * np.where(different, drawn[test], 1)


def _percentiles(drawn: Array, level: float) -> Intervals:
    eer, min_dcf, act_dcf, cllr, min_cllr, c_mc, r_mc = (
        percentile_interval(column, level) for column in drawn.T
    )
    defined = not np.isnan(drawn[:, -1]).any()
    return Intervals(eer, min_dcf, act_dcf, cllr, min_cllr, c_mc, r_mc if defined else None)
