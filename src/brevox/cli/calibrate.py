"""`brevox calibrate`: likelihood ratios from any system's scores."""

import json
from pathlib import Path
from typing import cast

import click

from brevox.calibration import AnyCalibrator, Calibrator, Logistic, Qmf
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.formats import model_file
from brevox.formats.durations import read_durations
from brevox.formats.scores import read_scores, write_scores
from brevox.formats.trials import Trials, read_key
from brevox.metrics import cllr

FILE = click.Path(dir_okay=False, path_type=Path)
METHODS: dict[str, type[Calibrator]] = {"qmf": Qmf, "logistic": Logistic}

data_option = click.option(
    "--data",
    type=click.Path(path_type=Path),
    help="The durations that QMF needs: a manifest, .npz of embeddings or Kaldi utt2dur.",
)


@click.group()
def command() -> None:
    """Turn any system's scores into log-likelihood ratios."""


@command.command()
@click.argument("scores", type=FILE)
@click.option("--key", required=True, type=FILE, help="The trials with their labels.")
@data_option
@click.option(
    "--method",
    type=click.Choice(list(METHODS), case_sensitive=False),
    help="By default qmf with --data, and logistic without.",
)
@click.option(
    "--prior",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.5,
    show_default=True,
    help="The target prior at which the fit is best.",
)
@click.option("-o", "--output", required=True, type=FILE, help="The calibration file to write.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def fit(
    scores: Path,
    key: Path,
    data: Path | None,
    method: str | None,
    prior: float,
    output: Path,
    as_json: bool,
) -> None:
    """Learn a calibration from SCORES of speakers that the system was not trained on."""
    method = method or ("qmf" if data else "logistic")
    calibrator = METHODS[method](prior=prior)
    trials, is_target = read_key(key)
    raw = read_scores(scores).of(trials)
    sides = _qualities(calibrator, trials, data)
    calibrator.fit(raw, is_target, *sides)
    model_file.save(output, calibrator)
    before, after = cllr(raw, is_target), cllr(calibrator.transform(raw, *sides), is_target)
    weights = calibrator.coefficients_.tolist()
    if as_json:
        summary = {"method": method, "weights": weights, "cllr_before": before, "cllr_after": after}
        click.echo(json.dumps(summary, allow_nan=False))
    else:
        click.echo(f"{method}: {', '.join(f'w{k} = {w:z.5g}' for k, w in enumerate(weights))}")
        click.echo(
            f"Cllr on these same {len(trials)} trials: {before:.3f} before, {after:.3f} after"
        )


@command.command()
@click.argument("scores", type=FILE)
@click.option("--calibration", required=True, type=FILE, help="A file from `calibrate fit`.")
@data_option
@click.option("-o", "--output", required=True, type=FILE, help="The file of LLRs to write.")
def apply(scores: Path, calibration: Path, data: Path | None, output: Path) -> None:
    """Calibrate other SCORES of the same system."""
    calibrator = model_file.load(calibration, cast(type[Calibrator], AnyCalibrator))
    raw = read_scores(scores)
    sides = _qualities(calibrator, raw.trials, data)
    write_scores(output, raw.trials, calibrator.transform(raw.values, *sides))


def _qualities(
    calibrator: Calibrator, trials: Trials, data: Path | None
) -> tuple[Qualities | None, Qualities | None]:
    """Of each trial's enrolment and test, if the calibrator uses them."""
    if isinstance(calibrator, Logistic):
        return None, None
    if data is None:
        raise InputError("this calibration uses durations; give them with --data")
    known = read_durations(data)
    if known.seconds is None:
        raise InputError(f"{data} lacks durations; give every row its seconds, or start and end")
    enrol, test = trials.rows(known.ids)
    return Qualities(known.seconds[enrol]), Qualities(known.seconds[test])
