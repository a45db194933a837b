"""`brevox embed`: audio in, embeddings out."""

from pathlib import Path

import click

from brevox.cli.compute import device_option
from brevox.cli.options import (
    PATH,
    end_with_refusals,
    features_option,
    model_option,
    pipes_option,
    where_option,
)
from brevox.cli.outputs import EMBEDDINGS, check_output
from brevox.formats.embeddings import output_files, write_embeddings
from brevox.formats.kaldi.directory import RECORDINGS
from brevox.formats.manifest import read_segments
from brevox.model import load


@click.command()
@click.argument("data", type=PATH)
@click.option(
    "-o", "--output", type=PATH, required=True, metavar="FILE", help="An .npz or a Kaldi .ark."
)
@model_option
@features_option
@where_option
@pipes_option
@click.option("--text", is_flag=True, help="Write the .ark in Kaldi's text form.")
@device_option
def command(
    data: Path,
    output: Path,
    model: str,
    features: str | None,
    where: dict[str, str],
    allow_pipes: bool,
    text: bool,
) -> None:
    """Embed each segment of DATA: speaker folders, a manifest, a Kaldi directory or one file."""
    for file in output_files(output, text=text):
        check_output(file, data, data / RECORDINGS, model, kind=EMBEDDINGS)
    loaded = load(model, features=features)
    done = loaded.embed_segments(read_segments(data, where, allow_pipes=allow_pipes))
    if done.embeddings is not None:
        write_embeddings(output, done.embeddings, loaded.extractor_fingerprint, text=text)
    outcome = "nothing was written" if done.embeddings is None else f"{output} holds the others"
    end_with_refusals(done.refusals, outcome)
