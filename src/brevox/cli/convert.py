"""`brevox convert`: back ends from and to Kaldi."""

import logging
from pathlib import Path
from typing import get_args

import click

from brevox.backend.kaldi_plda import PldaNorm
from brevox.cli.options import PATH
from brevox.cli.outputs import MODEL, check_output
from brevox.core.errors import InputError
from brevox.model import load
from brevox.model.kaldi import FILES, export_kaldi, import_kaldi

log = logging.getLogger(__name__)


@click.command()
@click.argument("source")
@click.option("-o", "--output", type=PATH, required=True, help="Model file or folder to write.")
@click.option(
    "--no-length-norm", is_flag=True, help="Import: the recipe has no ivector-normalize-length."
)
@click.option(
    "--plda-norm",
    type=click.Choice(get_args(PldaNorm)),
    default="default",
    help="Import: the length normalisation within ivector-plda-scoring.",
)
@click.option("--text", is_flag=True, help="Export: write Kaldi's text form.")
def command(
    source: str, output: Path, no_length_norm: bool, plda_norm: PldaNorm, text: bool
) -> None:
    """Import a Kaldi back end, or export a plain PLDA.

    If SOURCE is a folder with plda, mean.vec and transform.mat, write a model. If it is a model,
    write such a folder, and print the Kaldi command that scores with it.
    """
    if Path(source).is_dir():
        check_output(output, *(Path(source, name) for name in FILES), kind=MODEL)
        import_kaldi(source, length_norm=not no_length_norm, plda_norm=plda_norm).save(output)
    elif Path(source).name in FILES:
        raise InputError(f"{source} is one part of a Kaldi back end; name its folder")
    else:
        click.echo(export_kaldi(load(source), output, text=text))
    log.info("Wrote %s", output)
