"""`brevox verify`: recordings in, a likelihood ratio and a decision out."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from brevox.cli.options import PATH, json_option, show
from brevox.cli.outputs import check_report
from brevox.cli.trial import check_trial, known_speakers, trial_options
from brevox.model import Model, Verification, load
from brevox.model.loading import BUILT_IN
from brevox.model.policy import Policy
from brevox.model.similarity import Similarity
from brevox.model.warming import while_warming
from brevox.model.wording import (
    VERDICTS,
    describe_evidence,
    describe_probability,
    describe_thresholds,
)

log = logging.getLogger(__name__)


@click.command()
@trial_options
@click.option(
    "--max-false-accept",
    type=float,
    metavar="RATE",
    help='For log-in: say "same" above the LLR that at most this share of impostors reach.',
)
@json_option
@click.option("--report", type=PATH, metavar="PAGE.html", help="Also write a page for a case file.")
@click.option(
    "--sex",
    metavar="GROUP",
    help="The report's reference speakers: f or m for the embedded model. By default, each group.",
)
def command(
    audio: tuple[str, ...],
    speaker: str | None,
    store: Path | None,
    model: str,
    features: str | None,
    prior: float,
    max_error: float,
    max_false_accept: float | None,
    channel: int | None,
    enrol_channel: int | None,
    as_json: bool,
    report: Path | None,
    sex: str | None,
) -> None:
    """Say how strongly TEST sounds like the speaker of ENROL, or like an enrolled --speaker.

    The exit status is 0 for every decision; scripts should read `decision` from --json.
    """
    _check_usage(audio, speaker, report, sex)
    enrol, test = audio[:-1], audio[-1]
    policy = vars(Policy(prior, max_error, max_false_accept))
    if speaker is not None:
        with known_speakers(store, model, features) as speakers:
            result = speakers.verify(speaker, test, channel=channel, **policy)
        show(result.as_dict(), _lines(result), as_json=as_json)
        return
    loaded = load(model, features=features)
    if report:
        from brevox.reports.case import CaseFiles, case_page

        loaded.require_support()
        model_path = BUILT_IN.get(model, Path(model))
        check_report(report, *enrol, test, model_path)
        files = CaseFiles.read(enrol, test, model_path)
        files = replace(
            files,
            enrol=[replace(one, name=_side(one.name, enrol_channel)) for one in files.enrol],
            test=replace(files.test, name=_side(test, channel)),
        )
    if loaded.lacks_back_end:
        cosine = loaded.similarity(list(enrol), test, channel=channel, enrol_channel=enrol_channel)
        _show_cosine(cosine, loaded, as_json=as_json)
        return
    verify = partial(loaded.verify, list(enrol), test, channel=channel, enrol_channel=enrol_channel)
    result = while_warming(loaded.recipe, partial(verify, **policy))
    if report:
        case_page(result, loaded.require_support(), files, sex).write(report)
        log.info("Wrote %s", report)
    show(result.as_dict(), _lines(result), as_json=as_json)


def _check_usage(
    audio: tuple[str, ...], speaker: str | None, report: Path | None, sex: str | None
) -> None:
    if sex is not None and not report:
        raise click.UsageError("--sex chooses the reference speakers of a report; add --report")
    check_trial(audio, speaker)
    if speaker is not None and report:
        raise click.UsageError(
            "a report identifies the enrolment's audio, which the store does not keep; "
            "give the recordings in place of --speaker"
        )


def _side(name: str, channel: int | None) -> str:
    return name if channel is None else f"{name}, channel {channel}"


def _show_cosine(result: Similarity, model: Model, *, as_json: bool) -> None:
    warning = (
        "this extractor has no back end yet, so there is no LLR and no decision; "
        f"`{model.calibration_command}` fits one"
    )
    lines = [f"Cosine:     {result.cosine:z.3f}, uncalibrated", _speech(result)]
    show(result.as_dict() | {"warnings": [warning]}, lines, as_json=as_json)


def _speech(result: Verification | Similarity) -> str:
    return f"Speech:     {result.enrol_seconds:.1f} s enrolled, {result.test_seconds:.1f} s tested"


def _lines(result: Verification) -> Iterator[str]:
    yield f"{VERDICTS[result.decision]}. {describe_evidence(result.llr)}"
    limit = "" if result.bound is None else f", held within the model's limit of {result.bound:.2f}"
    yield f"LLR:        {result.llr:z.2f}{limit}"
    yield f"Chance:     {describe_probability(result)}"
    yield _speech(result)
    yield f"Thresholds: {describe_thresholds(result)}"
    if result.advice:
        yield result.advice.text
