"""`brevox verify`: two recordings in, a likelihood ratio out."""

import click
import msgspec

from brevox.cli.options import model_option
from brevox.model import load


@click.command()
@click.argument("enrol", nargs=-1, required=True)
@click.argument("test")
@model_option
@click.option("--prior", default=0.5, show_default=True, help="Chance of the same speaker.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(enrol: tuple[str, ...], test: str, model: str, prior: float, as_json: bool) -> None:
    """Say how strongly TEST sounds like the speaker of ENROL."""
    result = load(model).verify(list(enrol), test, prior=prior)
    click.echo(msgspec.json.encode(result).decode() if as_json else f"{result.llr:.2f}")
