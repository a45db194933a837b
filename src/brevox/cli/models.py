"""`brevox models`: the neural extractors on the hub."""

import logging

import click

from brevox.extractors.hub import HUB_MODELS

log = logging.getLogger(__name__)

_name_argument = click.argument("name", type=click.Choice(list(HUB_MODELS)))


@click.group(invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """List, download and remove neural extractors."""
    if context.invoked_subcommand is None:
        context.invoke(list_models)


@command.command("list")
def list_models() -> None:
    """Show each one's licence and source, and whether it is downloaded."""
    for model in HUB_MODELS.values():
        state = "downloaded" if model.cached() else "not downloaded"
        click.echo(f"{model.name:20}{state:16}{model.licence:12}{model.repository}")


@command.command()
@_name_argument
def download(name: str) -> None:
    """Fetch one, check it, and print its path. It then works offline."""
    click.echo(HUB_MODELS[name].fetch())


@command.command()
@_name_argument
def remove(name: str) -> None:
    """Delete one from the cache. Models trained with it keep their own copy."""
    log.info("Removed %s" if HUB_MODELS[name].remove() else "%s is not downloaded", name)
