"""`brevox enrol`: keep a speaker's voice under a name."""

from pathlib import Path

import click

from brevox.audio.headers import AUDIO_SUFFIXES
from brevox.cli.options import (
    channel_option,
    chosen_mode,
    json_option,
    show,
    store_model_option,
    store_option,
)
from brevox.store import open_store


@click.command()
@click.argument("name")
@click.argument("audio", nargs=-1, required=True)
@store_option
@store_model_option
@click.option("--add", is_flag=True, help="Add to the recordings that NAME already has.")
@click.option("--replace", is_flag=True, help="Erase the recordings that NAME already has.")
@click.option("--force", is_flag=True, help="Admit recordings that sound like another person.")
@channel_option
@json_option
def command(
    name: str,
    audio: tuple[str, ...],
    store: Path | None,
    model: str | None,
    add: bool,
    replace: bool,
    force: bool,
    channel: int | None,
    as_json: bool,
) -> None:
    """Enrol the speaker of AUDIO as NAME. The store keeps embeddings, never audio."""
    if name not in audio and Path(name).suffix.lower() in AUDIO_SUFFIXES and Path(name).is_file():
        raise click.UsageError(f"{name} is a recording; give the speaker's NAME first")
    mode = chosen_mode(add=add, replace=replace)
    with open_store(store, model=model, must_exist=mode != "new") as speakers:
        speaker = speakers.enrol(name, *audio, mode=mode, force=force, channel=channel)
    held = f"{speaker.recordings} recording(s), {speaker.seconds:.1f} s of speech"
    show(speaker.as_dict(), [f"Enrolled {speaker.name}: {held}"], as_json=as_json)
