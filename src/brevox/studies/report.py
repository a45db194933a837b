"""The page of `brevox study`, drawn from its results alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import msgspec
import numpy as np

from brevox.metrics import Intervals
from brevox.metrics.costs import describe_preset
from brevox.metrics.display import DISPLAYS
from brevox.reports.figure import Figure
from brevox.reports.page import Block, Cell, Facts, Notice, Page, Section, Table
from brevox.reports.plots import plot_distributions, plot_histogram, plot_repeats, plot_trends
from brevox.studies.ben_kheder import MIN_SNR_DB
from brevox.studies.design import SHRINKAGE
from brevox.studies.hong import PRESET
from brevox.studies.results import (
    ALL_CUTS,
    UNMAPPED,
    BenKheder,
    CorpusSize,
    Hong,
    Results,
    SystemSize,
)
from brevox.studies.tables import grid_table, metric_grid
from brevox.studies.treatments import MAPPING, MODIFIED_PRIOR, UNTREATED
from brevox.studies.vectors import duration_name

_EER = DISPLAYS["eer"]
_SUPPORT_HEADER = (
    *("Duration", "Targets", "Non-targets", "PLDA vectors", "Within rank"),
    *("Pairs", "Long versions", "Rank of Σyy", "Rank of F"),
)


def study_page(results: Results, inputs: Mapping[str, str]) -> Page:
    """`inputs` says where the corpora came from."""
    sections = [
        Section("", list(_opening(results))),
        Section("All treatments compared", list(_comparison(results))),
        Section("Ben Kheder et al. (2016): the mapping", list(_ben_kheder(results.ben_kheder))),
        Section("Hong et al. (2015): modified prior and QMF", list(_hong(results.hong))),
    ]
    if results.gaps:
        sections.append(Section("What these data could not supply", _gaps(results.gaps)))
    sections.append(Section("Data and method", list(_method(results, inputs))))
    return Page("Which duration treatment should I use on my data?", sections)


def _opening(results: Results) -> Iterator[Block]:
    yield Notice(results.answer[0])
    yield " ".join(results.answer[1:])
    yield "The recipe best.toml, beside this page, trains that treatment."
    if results.quick:
        yield Notice(
            "This was a quick study, with small systems on a sample of the audio. "
            "The papers' sizes can rank the treatments differently."
        )
    if results.gaps:
        yield "Some results could not be measured on these data; the last sections say why."


def _comparison(results: Results) -> Iterator[Block]:
    eers = results.comparison.eers
    changes = {name: {ALL_CUTS: gap} for name, gap in results.comparison.behind_best.items()}
    yield (
        "All treatments work on Ben Kheder's i-vectors and meet the same trials: a whole "
        "recording enrols, and a cut of another session tests. “Pooled” holds all durations to "
        "one threshold, and sets the ranking; “Both cut” does so with enrolments as short as the "
        "tests. “Shrunk” draws every covariance towards a multiple of the identity by "
        f"{SHRINKAGE}, a value fixed beforehand, and “exact” scores each side with its own "
        "duration's covariance. The best of several rows is a little flattered by being picked."
    )
    yield grid_table(
        eers,
        "Treatment",
        "EER (%) by seconds of test speech. Brackets hold 95 % intervals; bold is the best of a "
        "column, and ↑ is clearly worse than the first row.",
        best_of="column",
        changes=changes,
    )
    best = next(iter(eers))
    seconds = [d for d in results.durations if duration_name(d) in eers[best]]
    shown = [n for n in dict.fromkeys([best, UNTREATED, MAPPING, MODIFIED_PRIOR]) if n in eers]
    series = {name: [eers[name][duration_name(d)].value for d in seconds] for name in shown}
    labels = {"xlabel": "Test speech (s)", "ylabel": _EER.label}
    yield Figure.draw(
        lambda axes: plot_trends(axes, seconds, series, scale=_EER.scale, **labels),
        "The best treatment, beside no treatment and the two published ones.",
        wide=True,
    )


def _ben_kheder(results: BenKheder) -> Iterator[Block]:
    yield (
        f"{_size(results.system)}, after two iterations of LW normalisation. Both sides of a "
        "trial are cut to the same duration. A long version has at least "
        f"{results.min_long_seconds:g} s of speech."
    )
    if results.table_1:
        caption = "The paper's table 1: EER (%) by the duration that trained LW and PLDA (columns)."
        yield grid_table(results.table_1, "Trials", caption)
    arrows = "↓ and ↑ are clearly better and worse than no mapping."
    if results.table_2:
        caption = (
            "The paper's table 2: EER (%) of the PLDA of whole recordings, after mapping with K "
            f"Gaussians. The last column is not in the paper. {arrows}"
        )
        yield grid_table(results.table_2, "Trials", caption, changes=results.table_2_changes)
    if results.figure_1:
        yield (
            "The paper's figure 1 follows: a dot is one draw of the pairs. Expect a peak near "
            f"{results.system.rank} pairs, where Σyy is only just invertible."
        )
    for name, repeats in reversed(results.figure_1.items()):
        plot = partial(
            plot_repeats,
            repeats=repeats,
            baseline=results.table_2[name][UNMAPPED].value,
            names=("Mapping, K = 1", UNMAPPED),
            xlabel="Training pairs",
            ylabel=f"{_EER.label} at {name}",
            scale=_EER.scale,
        )
        yield Figure.draw(plot, f"EER against the number of pairs, at {name}.")
    if results.table_3:
        yield grid_table(
            {_EER.label: results.table_3},
            "Mapping",
            "The paper's table 3: each duration's mapping on all tests of varied length with an "
            f"SNR above {MIN_SNR_DB} dB, against whole recordings. {arrows}",
            changes={_EER.label: results.table_3_changes},
        )
        yield Figure.draw(
            partial(plot_histogram, values=results.figure_2, xlabel="Speech (s)", ylabel="Tests"),
            "The paper's figure 2: speech in the tests of varied length.",
            wide=True,
        )
    yield Table(
        f"What stands behind these results. Full rank is {results.system.rank}. Below it, "
        "eigenvalues are floored; mapped vectors lose the dimensions that F lacks.",
        _SUPPORT_HEADER,
        [
            [name, *("–" if n is None else f"{n:,}" for n in msgspec.structs.astuple(support))]
            for name, support in results.support.items()
        ],
    )


def _hong(results: Hong) -> Iterator[Block]:
    if not results.table_1:
        yield "These data could not supply Hong's experiments."
        return
    yield (
        f"{_size(results.system)}, trained on whole recordings and cuts, whose within-speaker "
        f"scatter has rank {results.within_rank}. The most likely λ is {results.exponent:.2f}. "
        "Only the tests are cut. “Exact scoring” is the modified prior with the duration-dependent "
        "scoring that the paper left out; the last column fixes λ and scores plainly."
    )
    yield grid_table(
        metric_grid(results.table_1, "eer"),
        "Test",
        "The paper's table 1: EER (%). ↓ and ↑ are clearly better and worse than G-PLDA.",
        changes=results.table_1_changes,
    )
    yield grid_table(
        metric_grid(results.table_1, "min_dcf"),
        "Test",
        f"The paper's table 1: normalised minDCF at {describe_preset(PRESET)}. The paper's "
        "unnormalised figures are on a tenth of this scale.",
        metric="min_dcf",
    )
    if results.table_2:
        yield from _calibration(results)


def _calibration(results: Hong) -> Iterator[Block]:
    yield (
        f"QMF learns from the scores of {results.calibration_speakers} speakers of TRAIN, given by "
        "a reference system with half the Gaussians that was trained without them."
    )
    for metric in ("cllr", "r_mc", "eer"):
        yield grid_table(
            metric_grid(results.table_2, metric),
            "QMF trained on",
            f"The paper's table 2: {DISPLAYS[metric].label} of the calibrated modified prior, by "
            "test duration (columns).",
            metric=metric,
            best_of="column",
        )
    if results.table_3:
        caption = "The paper's table 3: each system on whole recordings, after QMF."
        yield _systems_table(results.table_3, "System", caption)
    for system, stages in results.figure_1.items():
        for scores, when, unit in zip(stages, ("before", "after"), ("score", "LLR"), strict=True):
            is_target = np.repeat([True, False], [len(scores.targets), len(scores.nontargets)])
            values = scores.targets + scores.nontargets
            yield Figure.draw(
                partial(
                    plot_distributions,
                    scores=values,
                    is_target=is_target,
                    xlabel=f"{system} {unit}",
                ),
                f"The paper's figure 1: {system} {when} calibration.",
            )
    if results.pooled:
        caption = "Not in the paper: the modified prior, calibrated and tested on all cuts pooled."
        yield _systems_table(results.pooled, "Calibration", caption)


def _systems_table(systems: Mapping[str, Intervals], corner: str, caption: str) -> Table:
    metrics = ("cllr", "min_cllr", "r_mc", "eer")
    rows: list[Sequence[Cell | str]] = [
        [name, *(Cell.of(measured.estimate(m), DISPLAYS[m]) for m in metrics)]
        for name, measured in systems.items()
    ]
    return Table(caption, [corner, *(DISPLAYS[m].label for m in metrics)], rows)


def _gaps(gaps: Mapping[str, str]) -> list[Block]:
    by_cause = defaultdict(list)
    for what, cause in gaps.items():
        by_cause[cause].append(what)
    return [
        f"{cause[0].upper()}{cause[1:]}: {'; '.join(lost)}." for cause, lost in by_cause.items()
    ]


def _method(results: Results, inputs: Mapping[str, str]) -> Iterator[Block]:
    def amount(size: CorpusSize) -> str:
        return (
            f"{size.speakers:,} speakers, {size.recordings:,} recordings, "
            f"{size.speech_hours:g} h of speech"
        )

    origin = "extractors made without their speaker" if results.held_out else "their own extractor"
    facts = {
        "Trained on": amount(results.train),
        "Tested on": amount(results.evaluation),
        "Training vectors": f"From {origin}",
        "Seed": str(results.seed),
    }
    yield Facts({**inputs, **facts})
    yield (
        "Durations are seconds of speech, without pauses. Every trial spans two sessions, and "
        "impostors match their target's sex where the manifest gives it. The speakers of EVAL "
        f"train and calibrate nothing. Intervals are percentiles of {results.resamples} resamples "
        "of those speakers. A difference is “clear” if its own interval, from the same resamples, "
        "excludes 0; that can hold even where two intervals overlap."
    )


def _size(system: SystemSize) -> str:
    return (
        f"{system.components} Gaussians, i-vectors of rank {system.rank} and a PLDA of rank "
        f"{system.plda_rank}"
    )
