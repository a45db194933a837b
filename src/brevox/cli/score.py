"""`brevox score`: a list of trials in, their likelihood ratios out."""

import logging
from pathlib import Path

import click
import msgspec

from brevox.cli.compute import device_option
from brevox.cli.layout import layout_option
from brevox.cli.options import (
    PATH,
    end_with_refusals,
    enrol_option,
    features_option,
    model_option,
    pipes_option,
    utt2dur_option,
)
from brevox.cli.outputs import check_output, check_spares_audio
from brevox.core.embeddings import Embeddings
from brevox.formats.data import read_data
from brevox.formats.embeddings import embeddings_extractor
from brevox.formats.enrolments import read_enrolments
from brevox.formats.scores import ScoreLayout, write_score_blocks
from brevox.formats.trials import read_trials
from brevox.model import load
from brevox.model.durations import needs_durations_to_score
from brevox.model.trial_lists import check_extractor, prepare_list

log = logging.getLogger(__name__)


@click.command()
@click.argument("data", type=PATH)
@click.option(
    "--trials",
    "trial_list",
    type=PATH,
    required=True,
    help="Lines of `enrol test`, or a Kaldi, VoxCeleb, NIST, SITW or SdSV list.",
)
@enrol_option
@click.option("-o", "--output", type=PATH, required=True, metavar="SCORES", help="File to write.")
@layout_option
@click.option("--raw", is_flag=True, help="Write the back end's scores, without calibration.")
@model_option
@features_option
@utt2dur_option
@pipes_option
@device_option
def command(
    data: Path,
    trial_list: Path,
    enrol: Path | None,
    output: Path,
    layout: ScoreLayout,
    raw: bool,
    model: str,
    features: str | None,
    utt2dur: Path | None,
    allow_pipes: bool,
) -> None:
    """Score trials between the segments of DATA: audio, or its embeddings."""
    check_output(output, data, trial_list, enrol, utt2dur, model)
    loaded = load(model, features=features)
    scorer = msgspec.structs.replace(loaded, support=None) if raw else loaded
    needed = needs_durations_to_score(scorer)
    items = read_data(data, allow_pipes=allow_pipes, utt2dur=utt2dur, needs_durations=needed)
    if isinstance(items, Embeddings):
        check_extractor(loaded, embeddings_extractor(data), data)
    check_spares_audio(output, items)
    trials = read_trials(trial_list)
    prepared = prepare_list(scorer, items, trials, read_enrolments(enrol) if enrol else None)
    usable, outcome = len(prepared), "nothing was written"
    # SdSV's scores have no ids, so a gap would shift all that follow.
    if usable and not (prepared.refusals and layout == "sdsv"):
        write_score_blocks(output, prepared.scored_blocks(), layout)
        outcome = f"{output} lacks their {len(trials) - usable} trials"
        if scorer.support is None:
            log.warning(
                "These scores are uncalibrated: they rank trials, but are not likelihood ratios. "
                "`%s` makes them so",
                scorer.calibration_command,
            )
    end_with_refusals(prepared.refusals, outcome)
