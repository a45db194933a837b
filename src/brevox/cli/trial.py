"""What `verify` and `listen` share: a test, and recordings or a name to compare it with."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from brevox.cli.options import (
    CHANNEL,
    channel_option,
    features_option,
    max_error_option,
    model_option,
    store_option,
    was_typed,
)
from brevox.model import load
from brevox.model.policy import Policy

if TYPE_CHECKING:
    from brevox.store import SpeakerStore

_OPTIONS = (
    click.argument("audio", metavar="[ENROL]... TEST", nargs=-1),
    click.option(
        "--speaker", metavar="NAME", help="Compare with this enrolled speaker, not ENROL."
    ),
    store_option,
    model_option,
    features_option,
    channel_option,
    click.option("--enrol-channel", type=CHANNEL, metavar="N", help="Likewise for each ENROL."),
    click.option(
        "--prior",
        default=Policy.prior,
        show_default=True,
        metavar="P",
        help="The chance of the same speaker, before hearing the audio.",
    ),
    max_error_option,
)


def trial_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def check_trial(audio: tuple[str, ...], speaker: str | None) -> None:
    if speaker is not None:
        if len(audio) != 1:
            raise click.UsageError(f"--speaker takes one recording to test, and got {len(audio)}")
        if was_typed("enrol_channel"):
            raise click.UsageError("--enrol-channel goes with ENROL; --channel is for TEST")
    elif was_typed("store"):
        raise click.UsageError("--store goes with --speaker NAME; add it, or drop --store")
    elif len(audio) < 2:
        raise click.UsageError(
            f"a comparison takes two recordings, and got {len(audio)}; give ENROL and TEST, "
            "or --speaker NAME and TEST"
        )


def known_speakers(store: Path | None, model: str, features: str | None) -> "SpeakerStore":
    """The store, which must hold the --model if one was typed."""
    from brevox.store import open_store

    expected = load(model, features=features) if was_typed("model") else None
    return open_store(store, model=expected, must_exist=True)
