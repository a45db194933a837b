"""How well scores separate speakers, and how well they serve as likelihood ratios."""

from brevox.metrics.costs import DEFAULT_PRESET, PRESETS, OperatingPoint
from brevox.metrics.curves import EceCurves, ece_curves, roc_curve
from brevox.metrics.intervals import Interval, Intervals, confidence_intervals, difference_intervals
from brevox.metrics.roc import Roc
from brevox.metrics.summary import Metrics, cllr, eer, evaluate, min_cllr

__all__ = [
    "DEFAULT_PRESET",
    "PRESETS",
    "EceCurves",
    "Interval",
    "Intervals",
    "Metrics",
    "OperatingPoint",
    "Roc",
    "cllr",
    "confidence_intervals",
    "difference_intervals",
    "ece_curves",
    "eer",
    "evaluate",
    "min_cllr",
    "roc_curve",
]
