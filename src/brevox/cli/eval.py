"""`brevox eval`: the metrics of a score file."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from brevox.cli.options import enrol_option, json_option
from brevox.cli.outputs import check_report
from brevox.core.arrays import Array
from brevox.formats.durations import read_durations
from brevox.formats.enrolments import read_enrolments
from brevox.formats.scores import read_scores
from brevox.formats.trials import Trials, read_key
from brevox.metrics import DEFAULT_PRESET, PRESETS
from brevox.metrics.breakdown import Breakdown, Condition, break_down
from brevox.metrics.costs import describe_preset
from brevox.metrics.display import DISPLAYS

log = logging.getLogger(__name__)

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("scores", type=FILE)
@click.option("--key", required=True, type=FILE, help="The trials with their labels.")
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    help="A manifest, embeddings, or Kaldi utt2dur. Its durations add metrics by "
    "duration, and its speakers add confidence intervals.",
)
@enrol_option
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS), case_sensitive=False),
    default=DEFAULT_PRESET,
    show_default=True,
    help="The prior and costs of minDCF and actDCF.",
)
@json_option
@click.option("--report", type=FILE, help="Also write an HTML page with plots.")
def command(
    scores: Path,
    key: Path,
    data: Path | None,
    enrol: Path | None,
    preset: str,
    as_json: bool,
    report: Path | None,
) -> None:
    """Measure the error rates and calibration of SCORES, lines of `enrol test llr`."""
    if report:
        # A missing extra should be named before the work, not after it.
        from brevox.reports.evaluation import evaluation_page

        check_report(report, scores, key, data, enrol)
    trials, is_target = read_key(key)
    llrs = read_scores(scores).of(trials)
    seconds, speakers = _seconds_and_speakers(data, enrol, trials) if data else (None, None)
    results = break_down(llrs, is_target, preset, test_seconds=seconds, speakers=speakers)
    for warning in results.warnings:
        log.warning("Warning: %s", warning)
    if report:
        files = {"Scores": scores, "Key": key, "Data": data}
        inputs = {name: str(path) for name, path in files.items() if path}
        if speakers:
            inputs["Speakers"] = f"{len(np.union1d(*speakers)):,}"
        evaluation_page(llrs, is_target, results, preset, inputs).write(report)
        log.info("Wrote %s", report)
    click.echo(_as_json(results, preset) if as_json else _as_text(results, preset))


def _seconds_and_speakers(
    data: Path, enrol_map: Path | None, trials: Trials
) -> tuple[Array | None, tuple[Array, Array] | None]:
    known = read_durations(data)
    enrol, test = trials.rows(known.ids, read_enrolments(enrol_map) if enrol_map else None)
    seconds = speakers = None
    if known.seconds is None:
        log.warning("No metrics by duration: %s does not give every id its seconds", data)
    else:
        seconds = known.seconds[test]
    if known.speakers is None:
        log.warning("No confidence intervals: %s does not give every id a speaker", data)
    else:
        codes = np.unique(known.speakers, return_inverse=True)[1]
        speakers = codes[enrol], codes[test]
    return seconds, speakers


def _as_json(results: Breakdown, preset: str) -> str:
    def fields(condition: Condition) -> dict[str, Any]:
        intervals = condition.intervals and asdict(condition.intervals)
        return asdict(condition.metrics) | {"intervals": intervals}

    bands = [
        {"band": band.name, "median_seconds": band.median_seconds} | fields(band)
        for band in results.by_duration
    ]
    extras = {"preset": preset, "by_duration": bands, "warnings": results.warnings}
    return json.dumps(fields(results.pooled) | extras, allow_nan=False)


def _as_text(results: Breakdown, preset: str) -> str:
    rows = [["", "Targets", "Non-targets", *(shown.label for shown in DISPLAYS.values())]]
    for condition in (*results.by_duration, results.pooled):
        metrics = condition.metrics
        values = (shown.format(getattr(metrics, name)) for name, shown in DISPLAYS.items())
        rows.append([condition.name, str(metrics.targets), str(metrics.nontargets), *values])
    if intervals := results.pooled.intervals:
        for end in ("low", "high"):
            ends = (
                shown.format(getattr(getattr(intervals, name), end, None))
                for name, shown in DISPLAYS.items()
            )
            rows.append([f"  95 % {end}", "", "", *ends])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    ]
    return "\n".join([*lines, f"DCFs are normalised, at {describe_preset(preset)} ({preset})."])
