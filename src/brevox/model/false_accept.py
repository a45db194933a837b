"""A threshold that impostors pass at no more than a given rate, with 95 % confidence.

Cuts and copies of two people's speech are one observation, not many. So each pair of speakers
has the same weight, and the binomial bound counts n pairs. Some voices resemble many others,
which ties their pairs together; n is then lowered to match the variance between speakers.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.model.neighbours import Neighbours
from brevox.model.support import Validation

CONFIDENCE = 0.95
# A sample that lacks the most confusable voices looks both safer and steadier than it should.
_SHARED_MARGIN = 2.0
_CLOSER_FACTORS = (1.6, 1.25)


@dataclass(frozen=True)
class Impostors:
    """Trials of two different speakers, in falling order of LLR."""

    llrs: Array
    speakers: Array
    """(2, n)"""
    pair_numbers: Array
    weights: Array
    """They add up to 1, and to the same for each pair of speakers."""
    pairs: int

    @classmethod
    def among(cls, trials: Validation, rows: Array) -> Self:
        rows = rows[~trials.is_target[rows]]
        # One step up undoes any rounding down in storage.
        llrs = np.nextafter(trials.llrs[rows], np.inf).astype(np.float64)
        order = np.argsort(-llrs)
        rows = rows[order]
        speakers = np.stack([trials.enrol_speakers[rows], trials.test_speakers[rows]]).astype(int)
        codes = speakers.min(axis=0) << 32 | speakers.max(axis=0)
        _, pair, sizes = np.unique(codes, return_inverse=True, return_counts=True)
        return cls(llrs[order], speakers, pair, 1 / (sizes[pair] * len(sizes)), len(sizes))

    def quantile(self, share: float) -> float:
        """The lowest LLR that no more than `share` of the impostors exceed."""
        return float(self.llrs[min(self._count_within(share), len(self.llrs) - 1)])

    def threshold(self, rate: float) -> float | None:
        """None if not even the highest impostor's LLR bounds the rate."""
        units = self._independent_units(rate)
        allowed = _allowed_accepts(units, rate)
        return None if allowed < 0 else self.quantile(allowed / units)

    def lowest_rate(self, above: float) -> float | None:
        """The least rate of two significant digits, from `above` up, that has a threshold."""
        rate = max(_rate_shown_by(self.pairs), _round_up(max(above, 1e-12)))
        while rate < 1 and self.threshold(rate) is None:
            rate = _round_up(1.001 * rate)
        return rate if rate < 1 else None

    def _count_within(self, share: float) -> int:
        return int(np.searchsorted(np.cumsum(self.weights), share * (1 + 1e-9), side="right"))

    def _independent_units(self, rate: float) -> int:
        """How many independent trials would vary as much as these do, near this rate."""
        accepted = np.arange(len(self.llrs)) < self._count_within(rate)
        share = self.weights @ accepted
        residuals = self.weights * (accepted - share)
        by_speaker = np.bincount(self.speakers.ravel(), np.tile(residuals, 2))
        by_pair = np.bincount(self.pair_numbers, residuals)
        own = by_pair @ by_pair
        # The sum over speakers holds each pair's own square twice; the rest is covariance.
        shared = max(by_speaker @ by_speaker - 2 * own, 0)
        variance = own + _SHARED_MARGIN * shared
        if variance * self.pairs <= share * (1 - share) + 1e-12:
            return self.pairs
        return int(share * (1 - share) / variance)


def impostor_threshold(
    trials: Validation, neighbours: Neighbours, seconds: tuple[float, float], rate: float
) -> tuple[float, int]:
    """The threshold for this condition, and the number of speaker pairs behind it.

    Impostors in other conditions score otherwise, so they never make up for too few in this one.
    """
    impostors = Impostors.among(trials, neighbours.near(*seconds))
    threshold = impostors.threshold(rate)
    if threshold is None:
        lowest = impostors.lowest_rate(rate)
        remedy = f"the lowest it supports is {lowest:g}" if lowest else "it supports none"
        raise InputError(
            f"the model cannot support a false-accept rate of {rate:g}: it was tested on "
            f"{impostors.pairs} pairs of impostors in recordings like these; {remedy}. "
            "For a lower rate, calibrate on more speakers in this condition"
        )
    # The neighbours may score lower than this very condition, above all at the edge of the
    # trained lengths, where they lie to one side. So closer ones can raise the threshold.
    for factor in _CLOSER_FACTORS:
        closer = Impostors.among(trials, neighbours.near(*seconds, factor))
        if closer.pairs:
            own = closer.threshold(rate)
            threshold = max(threshold, closer.quantile(0) if own is None else own)
    return threshold, impostors.pairs


def _allowed_accepts(units: int, rate: float) -> int:
    """The most accepts whose Clopper-Pearson upper bound is within `rate`, or −1."""
    k = np.arange(int(units * rate) + 1)
    log_ways = np.r_[0, np.cumsum(np.log((units - k[:-1]) / k[1:]))]
    chances = np.exp(log_ways + k * math.log(rate) + (units - k) * math.log1p(-rate))
    return int(np.count_nonzero(np.cumsum(chances) <= 1 - CONFIDENCE)) - 1


def _rate_shown_by(pairs: int) -> float:
    """The upper bound after no accept at all, about 3 / pairs."""
    return _round_up(1 - (1 - CONFIDENCE) ** (1 / pairs)) if pairs else 1.0


def _round_up(rate: float) -> float:
    scale = 10.0 ** (1 - math.floor(math.log10(rate)))
    return math.ceil(rate * scale) / scale
