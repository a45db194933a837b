"""The page of `brevox eval --report`."""

from collections.abc import Mapping, Sequence

from brevox.core.arrays import Array
from brevox.metrics import Interval
from brevox.metrics.breakdown import Breakdown, Condition
from brevox.metrics.costs import Preset, describe_preset
from brevox.metrics.display import DISPLAYS
from brevox.reports.figure import Figure
from brevox.reports.page import Block, Cell, Facts, Notice, Page, Section, Table
from brevox.reports.plots import (
    plot_det,
    plot_distributions,
    plot_ece,
    plot_tippett,
    plot_trends,
)


def evaluation_page(
    llrs: Array, is_target: Array, results: Breakdown, preset: Preset, inputs: Mapping[str, str]
) -> Page:
    """`inputs` says where the scores came from, and `results` is their breakdown."""
    pooled = results.pooled
    opening: list[Block] = [Facts(inputs), *map(Notice, results.warnings)]
    caption = (
        "Lower is better throughout. The EER is interpolated. The DCFs are normalised, at "
        f"{describe_preset(preset)}. Cllr, minCllr and their difference, Cmc, are in bits; "
        "Rmc is Cmc over minCllr."
    )
    if pooled.intervals:
        caption += " Brackets hold 95 % confidence intervals from resampling speakers."
    opening.append(_metrics_table([pooled], caption))
    sections = [Section("", opening), Section("All trials", _standard_figures(llrs, is_target))]
    if len(results.by_duration) > 1:
        sections.append(_duration_section(llrs, is_target, results.by_duration))
    return Page("Speaker verification results", sections)


def _metrics_table(conditions: Sequence[Condition], caption: str, heading: str = "") -> Table:
    header = [heading, "Targets", "Non-targets", *(shown.label for shown in DISPLAYS.values())]
    rows: list[list[Cell | str]] = [
        [
            condition.name,
            f"{condition.metrics.targets:,}",
            f"{condition.metrics.nontargets:,}",
            *(Cell.of(_estimate(condition, name), shown) for name, shown in DISPLAYS.items()),
        ]
        for condition in conditions
    ]
    return Table(caption, header, rows)


def _standard_figures(llrs: Array, is_target: Array) -> list[Figure]:
    return [
        Figure.draw(
            lambda axes: plot_det(axes, {"All trials": (llrs, is_target)}),
            "Detection error trade-off (DET) over all thresholds. The dot marks the EER.",
        ),
        Figure.draw(
            lambda axes: plot_distributions(axes, llrs, is_target),
            "Score distributions, each with unit area. Calibrated LLRs cross at 0.",
        ),
        Figure.draw(
            lambda axes: plot_tippett(axes, llrs, is_target),
            "Tippett plot. Same-speaker trials left of 0, and different-speaker trials right of "
            "it, are misleading evidence.",
        ),
        Figure.draw(
            lambda axes: plot_ece(axes, llrs, is_target),
            "Empirical cross-entropy (ECE). The gap to the best recalibration is the loss to "
            "miscalibration. Above the dotted curve, the scores are worse than no evidence.",
        ),
    ]


def _duration_section(llrs: Array, is_target: Array, bands: Sequence[Condition]) -> Section:
    seconds = [band.median_seconds or 0.0 for band in bands]
    shading = " Shading is the 95 % interval." if bands[0].intervals else ""

    def trend(names: Sequence[str], ylabel: str, caption: str) -> Figure:
        series = {DISPLAYS[n].label: [_estimate(band, n) or 0.0 for band in bands] for n in names}
        scale, xlabel = DISPLAYS[names[0]].scale, "Median test duration (s)"
        return Figure.draw(
            lambda axes: plot_trends(
                axes, seconds, series, xlabel=xlabel, ylabel=ylabel, scale=scale
            ),
            caption + shading,
        )

    systems = {band.name: (llrs[band.rows], is_target[band.rows]) for band in bands}
    blocks: list[Block] = [
        _metrics_table(bands, "The same metrics for each duration of the test.", "Test"),
        Figure.draw(lambda axes: plot_det(axes, systems), "DET curves by test duration."),
        trend(["eer"], DISPLAYS["eer"].label, "EER by test duration."),
        trend(["cllr", "min_cllr"], "Bits", "Cllr by test duration, and its least value."),
        trend(["act_dcf", "min_dcf"], "Normalised cost", "Detection cost by test duration."),
    ]
    return Section("By test duration", blocks)


def _estimate(condition: Condition, metric: str) -> Interval | float | None:
    intervals = condition.intervals
    return intervals.estimate(metric) if intervals else getattr(condition.metrics, metric)
