"""`brevox identify`: which enrolled speaker this is, if any."""

from collections.abc import Iterator
from pathlib import Path

import click

from brevox.cli.options import channel_option, json_option, max_error_option, show, store_option
from brevox.model.policy import Policy
from brevox.model.wording import describe_chance
from brevox.store import Identification, open_store


@click.command()
@click.argument("audio")
@store_option
@click.option(
    "--prior",
    default=Policy.prior,
    show_default=True,
    metavar="P",
    help="The chance that the speaker is enrolled at all, before hearing the audio.",
)
@max_error_option
@click.option("--top", default=5, show_default=True, metavar="N", help="The candidates to show.")
@channel_option
@json_option
def command(
    audio: str,
    store: Path | None,
    prior: float,
    max_error: float,
    top: int,
    channel: int | None,
    as_json: bool,
) -> None:
    """Rank the enrolled speakers for AUDIO, allowing that it may be none of them.

    The exit status is 0 for every outcome; scripts should read `speaker` and `decision`
    from --json.
    """
    with open_store(store, must_exist=True) as speakers:
        result = speakers.identify(
            audio, prior=prior, max_error=max_error, top=top, channel=channel
        )
    show(result.as_dict(), _lines(result), as_json=as_json)


def _verdict(result: Identification) -> str:
    if result.decision == "identified":
        return f"Identified: {result.speaker}"
    if result.decision == "nobody":
        return "Nobody enrolled."
    if result.speaker is not None:
        return f"Inconclusive, but probably {result.speaker}"
    if result.nobody_probability > 0.5:
        return "Inconclusive, but probably nobody enrolled."
    return "Inconclusive: no speaker is more likely than not."


def _lines(result: Identification) -> Iterator[str]:
    yield _verdict(result)
    yield f"{'Chance':>11} {'LLR':>6}  Speaker"
    for one in result.candidates:
        yield f"{describe_chance(one.probability):>11} {one.llr:z6.2f}  {one.name}"
    if others := result.gallery_size - len(result.candidates):
        yield f"{describe_chance(result.others_probability):>11} {'':6}  ({others:,} more enrolled)"
    yield f"{describe_chance(result.nobody_probability):>11} {'':6}  (nobody enrolled)"
