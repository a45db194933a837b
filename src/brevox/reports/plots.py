"""The field's standard plots, drawn on axes that the caller supplies.

Colours are safe for colour-blind readers, and line styles keep curves apart in grey print.
"""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from brevox.core.arrays import Array
from brevox.metrics import Interval, ece_curves, roc_curve
from brevox.metrics.scored import SortedScores

LabelledScores: TypeAlias = tuple[ArrayLike, ArrayLike]
"""Scores, and whether each is a target's."""

BLUE, RED, GREY = "#0072b2", "#d55e00", "#6b6b6b"
COLOURS = (BLUE, RED, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", GREY)
_LINES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv<>p"
_DET_TICKS_PERCENT = (0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95)
_GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "zorder": 1}


def plot_det(axes: Axes, systems: Mapping[str, LabelledScores]) -> None:
    """Misses against false alarms on normal-deviate axes, with a dot at each EER."""
    rocs = {name: roc_curve(*scored) for name, scored in systems.items()}
    legend = {}
    for (name, roc), colour, line in zip(rocs.items(), cycle(COLOURS), cycle(_LINES)):
        (legend[name],) = axes.plot(
            100 * roc.false_alarm, 100 * roc.miss, color=colour, linestyle=line
        )
        axes.plot(100 * roc.eer(), 100 * roc.eer(), "o", color=colour, markersize=3.5)
    eers = [100 * roc.eer() for roc in rocs.values()]
    low = 0.005 if min(eers) < 1 else 0.05
    high = 50 if max(eers) < 20 else 85 if max(eers) < 60 else 99
    ticks = [tick for tick in _DET_TICKS_PERCENT if low < tick < high]
    axes.plot([low, high], [low, high], **_GUIDE)
    axes.set_xscale("function", functions=(_to_deviate, _from_deviate))
    axes.set_yscale("function", functions=(_to_deviate, _from_deviate))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set(xlim=(low, high), ylim=(low, high), xlabel="False alarms (%)", ylabel="Misses (%)")
    if len(legend) > 1:
        _add_legend(axes, legend)


def plot_tippett(
    axes: Axes, llrs: ArrayLike, is_target: ArrayLike, *, case_llr: float | None = None
) -> None:
    """The share of each class above each log₁₀ LR. `case_llr`, in natural log, is marked."""
    scored = SortedScores.from_trials(llrs, is_target)
    grid = np.linspace(*_span(scored, 0.0, case_llr or 0.0), 600)
    miss, false_alarm = scored.error_rates(grid)
    log10_lr = grid / np.log(10)
    legend: dict[str, Artist] = {
        "Same speaker": axes.plot(log10_lr, 100 * (1 - miss), color=BLUE)[0],
        "Different speakers": axes.plot(log10_lr, 100 * false_alarm, "--", color=RED)[0],
    }
    axes.axvline(0, **_GUIDE)
    if case_llr is not None:
        legend["This comparison"] = axes.axvline(case_llr / np.log(10), color="black")
    axes.set(xlabel="log₁₀ likelihood ratio", ylabel="Trials with a greater ratio (%)")
    axes.set(xlim=log10_lr[[0, -1]], ylim=(-2, 102))
    _add_legend(axes, legend)


def plot_ece(axes: Axes, llrs: ArrayLike, is_target: ArrayLike) -> None:
    """Empirical cross-entropy against the prior. At even odds it is Cllr."""
    curves = ece_curves(llrs, is_target)
    odds = curves.log10_prior_odds
    legend = {
        "As scored": axes.plot(odds, curves.actual, color=RED)[0],
        "Recalibrated": axes.plot(odds, curves.recalibrated, "--", color=BLUE)[0],
        "LR = 1": axes.plot(odds, curves.neutral, ":", color=GREY)[0],
    }
    axes.axvline(0, **_GUIDE)
    axes.set(xlabel="log₁₀ prior odds", ylabel="Cross-entropy (bits)")
    axes.set(xlim=odds[[0, -1]], ylim=(0, None))
    _add_legend(axes, legend)


def plot_distributions(
    axes: Axes, scores: ArrayLike, is_target: ArrayLike, *, xlabel: str = "Score"
) -> None:
    """A histogram of each class, each with unit area."""
    scored = SortedScores.from_trials(scores, is_target)
    span = _span(scored)
    legend: dict[str, Artist] = {}
    for name, values, colour, line in (
        ("Same speaker", scored.targets, BLUE, "-"),
        ("Different speakers", scored.nontargets, RED, "--"),
    ):
        counts, edges = np.histogram(values, int(np.clip(len(values) ** 0.5, 15, 70)), span)
        density = counts / (len(values) * np.diff(edges))
        axes.stairs(density, edges, fill=True, color=colour, alpha=0.18, linewidth=0)
        legend[name] = axes.stairs(density, edges, color=colour, linestyle=line)
    axes.set_xlabel(xlabel, parse_math=False)
    axes.set(xlim=span, ylabel="Density")
    _add_legend(axes, legend)


def plot_trends(
    axes: Axes,
    x: Sequence[float],
    series: Mapping[str, Sequence[Interval | float]],
    *,
    xlabel: str,
    ylabel: str,
    scale: float = 1.0,
) -> None:
    """Values times `scale` against a logarithmic `x`, such as duration, with interval bands."""
    legend = {}
    styles = zip(cycle(COLOURS), cycle(_LINES), cycle(_MARKERS))
    for (name, points), (colour, line, marker) in zip(series.items(), styles, strict=False):
        value, low, high = (
            scale
            * np.array(
                [(p.value, p.low, p.high) if isinstance(p, Interval) else (p, p, p) for p in points]
            ).T
        )
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        (legend[name],) = axes.plot(
            x, value, color=colour, linestyle=line, marker=marker, markersize=3.5
        )
    axes.set_xscale("log")
    axes.set_xticks(x, [f"{round(tick, 1):g}" for tick in x])
    axes.minorticks_off()
    axes.set_xlabel(xlabel, parse_math=False)
    axes.set_ylabel(ylabel, parse_math=False)
    axes.set_ylim(bottom=min(0.0, axes.dataLim.ymin * 1.05))
    if len(legend) > 1:
        _add_legend(axes, legend)


def plot_repeats(
    axes: Axes,
    repeats: Mapping[int, Sequence[float]],
    baseline: float,
    *,
    names: tuple[str, str],
    xlabel: str,
    ylabel: str,
    scale: float = 1.0,
) -> None:
    """Every repeat at each count and their mean, against a level. `names` are of those two."""
    for count, values in repeats.items():
        points = [count] * len(values), scale * np.array(values)
        axes.plot(*points, "o", color=BLUE, alpha=0.35, markersize=3, markeredgewidth=0)
    means = [scale * np.mean(values) for values in repeats.values()]
    legend: dict[str, Artist] = {
        names[0]: axes.plot(list(repeats), means, color=BLUE)[0],
        names[1]: axes.axhline(scale * baseline, color=RED, linestyle="--"),
    }
    axes.set(xlabel=xlabel, ylabel=ylabel, xlim=(0, None), ylim=(0, 1.08 * axes.dataLim.ymax))
    _add_legend(axes, legend)


def plot_histogram(axes: Axes, values: ArrayLike, *, xlabel: str, ylabel: str) -> None:
    counts, edges = np.histogram(values, 20)
    axes.stairs(counts, edges, fill=True, color=BLUE, alpha=0.18, linewidth=0)
    axes.stairs(counts, edges, color=BLUE)
    axes.set(xlabel=xlabel, ylabel=ylabel, xlim=(0, None))


def _add_legend(axes: Axes, entries: Mapping[str, Artist]) -> None:
    """A legend above the axes, where it hides no data. Names are shown exactly as given."""
    longest = max(map(len, entries))
    columns = 3 if longest <= 12 else 2 if longest <= 20 else 1
    is_wide = axes.bbox.width > 2 * axes.bbox.height
    legend = axes.legend(
        list(entries.values()),
        # Matplotlib would drop a name that starts with _, and typeset one that holds $.
        [" "] * len(entries),
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=2 * columns if is_wide else columns,
        frameon=False,
        borderaxespad=0.2,
        columnspacing=1.2,
    )
    for text, name in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, parse_math=False)


def _span(scored: SortedScores, *also: float) -> tuple[float, float]:
    """A range that holds `also` and all but the farthest outliers of each class."""
    classes = (scored.targets, scored.nontargets)
    ends = np.concatenate([also, *(np.quantile(side, [0.0005, 0.9995]) for side in classes)])
    margin = 0.04 * np.ptp(ends) or 1.0
    return ends.min() - margin, ends.max() + margin


def _to_deviate(percent: ArrayLike) -> Array:
    return np.asarray(ndtri(np.clip(np.asarray(percent) / 100, 1e-9, 1 - 1e-9)))


def _from_deviate(deviate: ArrayLike) -> Array:
    return np.asarray(100 * ndtr(np.asarray(deviate)))
