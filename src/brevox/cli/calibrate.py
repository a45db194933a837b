"""`brevox calibrate`: a model for new speakers, or any system's scores."""

import json
from pathlib import Path
from typing import cast

import click

from brevox.calibration import AnyCalibrator, Calibrator, Logistic, Qmf
from brevox.cli.layout import layout_option
from brevox.cli.options import (
    PATH,
    enrol_option,
    features_option,
    json_option,
    model_option,
    pipes_option,
    utt2dur_option,
    utt2spk_option,
    where_option,
)
from brevox.cli.outputs import CALIBRATION, MODEL, check_output, check_spares_audio
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.formats import model_file
from brevox.formats.durations import read_durations
from brevox.formats.enrolments import read_enrolments
from brevox.formats.scores import ScoreLayout, read_scores, write_scores
from brevox.formats.trials import Trials, read_key
from brevox.metrics import cllr

FILE = click.Path(dir_okay=False, path_type=Path)
METHODS: dict[str, type[Calibrator]] = {"qmf": Qmf, "logistic": Logistic}

data_option = click.option(
    "--data",
    type=click.Path(path_type=Path),
    help="The durations that QMF needs: a manifest, .npz of embeddings or Kaldi utt2dur.",
)


class _ModelByDefault(click.Group):
    """Anything but a subcommand's name starts the arguments of `model`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_named = not args or args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if is_named else ["model", *args])


@click.group(cls=_ModelByDefault, subcommand_metavar="DATA -o MODEL | COMMAND [ARGS]...")
def command() -> None:
    """Calibrate a model on a few labelled speakers, or any system's scores.

    \b
      brevox calibrate DATA -o MODEL [--model M]    short for `calibrate model`
      brevox calibrate fit SCORES --key KEY -o CALIBRATION
      brevox calibrate apply SCORES --calibration CALIBRATION -o LLRS
    """


@command.command("model")
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL", help="File to write.")
@model_option
@features_option
@where_option
@utt2dur_option
@utt2spk_option
@pipes_option
@click.option("--source", default="", metavar="TEXT", help="Who the speakers are, for reports.")
@json_option
def calibrate_model(
    data: Path,
    output: Path,
    model: str,
    features: str | None,
    where: dict[str, str],
    utt2dur: Path | None,
    utt2spk: Path | None,
    allow_pipes: bool,
    source: str,
    as_json: bool,
) -> None:
    """Refit a model's calibration on the speakers of DATA: audio, or its embeddings."""
    # Score files need none of training's slow imports.
    from brevox.adaptation import calibrate, load_data
    from brevox.model import load

    check_output(output, data, model, utt2dur, utt2spk, kind=MODEL)
    items, loaded = load_data(
        data,
        load(model, features=features),
        where,
        allow_pipes=allow_pipes,
        utt2dur=utt2dur,
        utt2spk=utt2spk,
    )
    check_spares_audio(output, items)
    done = calibrate(items, loaded, name=output.stem, source=source)
    done.model.save(output)
    click.echo(json.dumps(done.as_dict(), allow_nan=False) if as_json else done.describe())


@command.command()
@click.argument("scores", type=FILE)
@click.option("--key", required=True, type=FILE, help="The trials with their labels.")
@data_option
@enrol_option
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
@json_option
def fit(
    scores: Path,
    key: Path,
    data: Path | None,
    enrol: Path | None,
    method: str | None,
    prior: float,
    output: Path,
    as_json: bool,
) -> None:
    """Learn a calibration from SCORES of speakers that the system was not trained on."""
    check_output(output, scores, key, data, enrol, kind=CALIBRATION)
    method = method or ("qmf" if data else "logistic")
    calibrator = METHODS[method](prior=prior)
    trials, is_target = read_key(key)
    raw = read_scores(scores).of(trials)
    sides = _qualities(calibrator, trials, data, enrol)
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
@enrol_option
@layout_option
@click.option("-o", "--output", required=True, type=FILE, help="The file of LLRs to write.")
def apply(
    scores: Path,
    calibration: Path,
    data: Path | None,
    enrol: Path | None,
    layout: ScoreLayout,
    output: Path,
) -> None:
    """Calibrate other SCORES of the same system."""
    from brevox.model.soundness import check_calibrator

    check_output(output, scores, calibration, data, enrol)
    calibrator = model_file.load(calibration, cast(type[Calibrator], AnyCalibrator))
    check_calibrator(calibrator, calibration)
    raw = read_scores(scores)
    sides = _qualities(calibrator, raw.trials, data, enrol)
    write_scores(output, raw.trials, calibrator.transform(raw.values, *sides), layout)


def _qualities(
    calibrator: Calibrator, trials: Trials, data: Path | None, enrol_map: Path | None
) -> tuple[Qualities | None, Qualities | None]:
    """Of each trial's enrolment and test, if the calibrator uses them."""
    if isinstance(calibrator, Logistic):
        return None, None
    if data is None:
        raise InputError("this calibration uses durations; give them with --data")
    known = read_durations(data)
    if known.seconds is None:
        raise InputError(f"{data} lacks durations; give every row its seconds, or start and end")
    enrolments = read_enrolments(enrol_map) if enrol_map else None
    enrol, test = trials.seconds(known.ids, known.seconds, enrolments)
    return Qualities(enrol), Qualities(test)
