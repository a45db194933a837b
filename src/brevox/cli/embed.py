"""`brevox embed`: audio in, embeddings out."""

from pathlib import Path

import click

from brevox.cli.options import PATH, check_output, end_with_refusals, model_option, where_option
from brevox.core.errors import InputError
from brevox.formats.embeddings import write_embeddings
from brevox.formats.manifest import read_segments
from brevox.model import load


@click.command()
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="FILE.npz", help="File to write.")
@model_option
@where_option
def command(data: Path, output: Path, model: str, where: dict[str, str]) -> None:
    """Embed each segment of DATA: speaker folders, a manifest, or one audio file."""
    check_output(output, data, model)
    if output.suffix.lower() != ".npz":
        raise InputError(f"embeddings are written as .npz; name the output {output.stem}.npz")
    loaded = load(model)
    done = loaded.embed_segments(read_segments(data, where))
    if done.embeddings is not None:
        write_embeddings(output, done.embeddings, loaded.extractor_fingerprint)
    outcome = "nothing was written" if done.embeddings is None else f"{output} holds the others"
    end_with_refusals(done.refusals, outcome)
