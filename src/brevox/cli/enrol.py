"""`brevox enrol`: keep a speaker's voice under a name."""

import json
from pathlib import Path

import click

from brevox.cli.options import (
    channel_option,
    chosen_mode,
    json_option,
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
    mode = chosen_mode(add=add, replace=replace)
    with open_store(store, model=model, must_exist=mode != "new") as speakers:
        speaker = speakers.enrol(name, *audio, mode=mode, force=force, channel=channel)
    if as_json:
        click.echo(json.dumps(speaker.as_dict()))
        return
    click.echo(
        f"Enrolled {speaker.name}: {speaker.recordings} recording(s), "
        f"{speaker.seconds:.1f} s of speech"
    )
