"""`brevox eval`: the metrics of a score file."""

import json
import logging
from dataclasses import asdict
from pathlib import Path

import click

from brevox.formats.scores import read_scores
from brevox.formats.trials import read_key
from brevox.metrics import DEFAULT_PRESET, PRESETS, evaluate

log = logging.getLogger(__name__)

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("scores", type=FILE)
@click.option("--key", required=True, type=FILE, help="The trials with their labels.")
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS), case_sensitive=False),
    default=DEFAULT_PRESET,
    show_default=True,
    help="The prior and costs of minDCF and actDCF.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(scores: Path, key: Path, preset: str, as_json: bool) -> None:
    """Measure the error rates and calibration of SCORES, lines of `enrol test llr`."""
    trials, is_target = read_key(key)
    llrs = read_scores(scores).of(trials)
    metrics = evaluate(llrs, is_target, preset)
    if metrics.eer > 0.5:
        log.warning("Warning: targets score below non-targets; check the labels and the sign")
    if as_json:
        click.echo(json.dumps(asdict(metrics) | {"preset": preset}, allow_nan=False))
    else:
        for name, value in asdict(metrics).items():
            click.echo(f"{name:<11}{value}")
