"""Metrics for all the trials, and for each band of test duration."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from brevox.core.arrays import Array
from brevox.metrics.costs import DEFAULT_PRESET, Preset
from brevox.metrics.intervals import MIN_SPEAKERS, Intervals, confidence_intervals
from brevox.metrics.summary import Metrics, evaluate

BAND_EDGES_SECONDS = (1, 2, 4, 8, 16, 32)
_MAX_EXACT_BANDS = 8


@dataclass(frozen=True, eq=False)
class Condition:
    name: str
    rows: Array | slice
    """Selects its trials."""
    metrics: Metrics
    intervals: Intervals | None
    median_seconds: float | None


@dataclass(frozen=True, eq=False)
class Breakdown:
    pooled: Condition
    by_duration: list[Condition]
    warnings: list[str]


def break_down(
    scores: Array,
    is_target: Array,
    preset: Preset = DEFAULT_PRESET,
    *,
    test_seconds: Array | None = None,
    speakers: tuple[Array, Array] | None = None,
) -> Breakdown:
    """`speakers`, those of each trial's enrolment and test, add confidence intervals."""
    warnings = []

    def condition(name: str, rows: Array | slice) -> Condition:
        metrics, intervals = evaluate(scores[rows], is_target[rows], preset), None
        if speakers is not None:
            enrol, test = (side[rows] for side in speakers)
            if len(np.union1d(enrol, test)) >= MIN_SPEAKERS:
                intervals = confidence_intervals(scores[rows], is_target[rows], enrol, test, preset)
            else:
                warnings.append(f"{name}: intervals need at least {MIN_SPEAKERS} speakers.")
        median = None if test_seconds is None else float(np.median(test_seconds[rows]))
        return Condition(name, rows, metrics, intervals, median)

    pooled, by_duration = condition("All trials", slice(None)), []
    if pooled.metrics.eer > 0.5:
        warnings.append("Targets score below non-targets; check the labels and the scores' sign.")
    if speakers is not None and (wrong := ((speakers[0] == speakers[1]) != is_target).sum()):
        warnings.append(f"The labels of {wrong} trials disagree with their speakers; check both.")
    for name, rows in () if test_seconds is None else duration_bands(test_seconds):
        if is_target[rows].any() and not is_target[rows].all():
            by_duration.append(condition(name, rows))
        else:
            warnings.append(f"{name}: its {len(rows)} trials are of one kind, so it has no row.")
    return Breakdown(pooled, by_duration, warnings)


def duration_bands(seconds: Array) -> Iterator[tuple[str, Array]]:
    """The name and rows of each duration if there are few, or else of each octave."""
    rounded = seconds.round(2)
    distinct, band = np.unique(rounded, return_inverse=True)
    names = [f"{value:g} s" for value in distinct]
    if len(distinct) > _MAX_EXACT_BANDS:
        edges = BAND_EDGES_SECONDS
        band = np.digitize(rounded, edges)
        inner = [f"{low} to {high} s" for low, high in pairwise(edges)]
        names = [f"under {edges[0]} s", *inner, f"{edges[-1]} s or more"]
    for k in np.unique(band):
        yield names[k], np.flatnonzero(band == k)
