"""`brevox listen`: decide while the audio is still arriving."""

import logging
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from brevox.audio import Source
from brevox.audio.headers import HEADERLESS
from brevox.cli.options import show, was_typed
from brevox.cli.trial import check_trial, known_speakers, trial_options
from brevox.core.embeddings import Embeddings
from brevox.model import load
from brevox.model.wording import VERDICTS, describe_evidence
from brevox.streaming import RawPcm, Stream, Update, read_chunks
from brevox.streaming.arrival import ENCODINGS
from brevox.streaming.stream import MAX_PAUSE_SECONDS, MAX_SECONDS

log = logging.getLogger(__name__)


@click.command()
@trial_options
@click.option(
    "--max-seconds",
    type=float,
    metavar="S",
    help=f"End after this much audio; by default {MAX_SECONDS:g}.",
)
@click.option(
    "--max-pause",
    type=float,
    metavar="S",
    help=f"End after this long without speech; by default {MAX_PAUSE_SECONDS:g}.",
)
@click.option("--to-end", is_flag=True, help="Hear all of TEST, and decide as verify does.")
@click.option("--rate", type=int, metavar="HZ", help="TEST is raw samples at this rate.")
@click.option(
    "--encoding",
    type=click.Choice(ENCODINGS),
    default=RawPcm.encoding,
    show_default=True,
    help="Of raw samples.",
)
@click.option(
    "--channels", default=RawPcm.channels, show_default=True, metavar="N", help="Of raw samples."
)
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as one JSON object.")
@click.option("--updates", is_flag=True, help="Print a line of JSON for every look.")
def command(
    audio: tuple[str, ...],
    speaker: str | None,
    store: Path | None,
    model: str,
    features: str | None,
    prior: float,
    max_error: float,
    max_seconds: float | None,
    max_pause: float | None,
    to_end: bool,
    rate: int | None,
    encoding: str,
    channels: int,
    channel: int | None,
    enrol_channel: int | None,
    as_json: bool,
    updates: bool,
) -> None:
    """Listen to TEST until it is clear whether ENROL's speaker, or --speaker, is talking.

    TEST is a file, or - for standard input. --max-error allows for the repeated looks. The exit
    status is 0 for every decision; scripts should read `decision` from --json.
    """
    if speaker is not None and not audio:
        audio = ("-",)
    _check_usage(audio, speaker, rate)
    raw = None if rate is None else RawPcm(rate, encoding, channels)
    enrol: Embeddings | list[Source]
    if speaker is None:
        loaded, enrol = load(model, features=features), list(audio[:-1])
    else:
        with known_speakers(store, model, features) as speakers:
            loaded, known = speakers.prepared(speaker)
        enrol = known.embeddings
    stream = Stream(
        loaded,
        enrol,
        rate=loaded.recipe.framing.sample_rate,
        prior=prior,
        max_error=max_error,
        max_seconds=max_seconds,
        max_pause_seconds=max_pause,
        stop_early=not to_end,
        enrol_channel=enrol_channel,
    )
    source = sys.stdin.buffer if audio[-1] == "-" else audio[-1]
    for update in stream.follow(read_chunks(loaded, source, channel=channel, raw=raw)):
        if updates or update.done:
            show(update.as_dict(), _lines(update), as_json=as_json or updates)
        elif not as_json:
            log.info("%5.1f s of speech: LLR %5.2f", update.speech_seconds, update.llr)


def _check_usage(audio: tuple[str, ...], speaker: str | None, rate: int | None) -> None:
    check_trial(audio, speaker)
    if rate is None and (was_typed("encoding") or was_typed("channels")):
        raise click.UsageError("--encoding and --channels describe raw samples; add --rate HZ")
    named = HEADERLESS.get(Path(audio[-1]).suffix.lower())
    if rate and named and named.demuxer != RawPcm.encoding and not was_typed("encoding"):
        raise click.UsageError(
            f"{audio[-1]} is {named.demuxer} by its name, and --rate alone means "
            f"{RawPcm.encoding}; drop --rate, or add --encoding"
        )
    if audio[-1] == "-" and sys.stdin.isatty():
        raise click.UsageError("standard input is a terminal; pipe audio in, or name a file")


def _lines(update: Update) -> Iterator[str]:
    yield f"{VERDICTS[update.decision]}. {update.reason}"
    if update.llr is not None:
        yield f"LLR:        {update.llr:z.2f}. {describe_evidence(update.llr)}"
    yield f"Speech:     {update.speech_seconds:.1f} s in {update.audio_seconds:.1f} s of audio"
    yield (
        f"Thresholds: same above LLR {update.same_above:z.2f}, "
        f"different below {update.different_below:z.2f}"
    )
