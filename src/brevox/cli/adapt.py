"""`brevox adapt`: unlabelled speech of a new domain in, a model that suits it out."""

import json
from pathlib import Path

import click

from brevox.adaptation import adapt, load_data
from brevox.cli.options import (
    PATH,
    json_option,
    model_option,
    pipes_option,
    utt2dur_option,
    where_option,
)
from brevox.cli.outputs import MODEL, check_output, check_spares_audio
from brevox.model import load


@click.command()
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL", help="File to write.")
@model_option
@where_option
@utt2dur_option
@pipes_option
@json_option
def command(
    data: Path,
    output: Path,
    model: str,
    where: dict[str, str],
    utt2dur: Path | None,
    allow_pipes: bool,
    as_json: bool,
) -> None:
    """Move a model to the domain of DATA: audio or embeddings, without labels.

    Follow it with `brevox calibrate`.
    """
    check_output(output, data, model, utt2dur, kind=MODEL)
    items, loaded = load_data(data, load(model), where, allow_pipes=allow_pipes, utt2dur=utt2dur)
    check_spares_audio(output, items)
    done = adapt(items, loaded, name=output.stem)
    done.model.save(output)
    click.echo(json.dumps(done.as_dict(), allow_nan=False) if as_json else done.describe())
