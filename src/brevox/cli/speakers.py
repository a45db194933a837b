"""`brevox speakers`: look after the store."""

import json
import logging
from pathlib import Path

import click
from click.core import ParameterSource

from brevox.cli.options import PATH, chosen_mode, json_option, store_model_option, store_option
from brevox.cli.outputs import EMBEDDINGS, MODEL, check_output
from brevox.store import open_store

log = logging.getLogger(__name__)


@click.group(invoke_without_command=True)
@store_option
@json_option
@click.pass_context
def command(context: click.Context, store: Path | None, as_json: bool) -> None:
    """List, remove, export and import enrolled speakers."""
    if context.invoked_subcommand is None:
        context.invoke(list_speakers, store=store, as_json=as_json)


def _chosen(store: Path | None) -> Path | None:
    """--store may come before or after the subcommand, and either outranks BREVOX_STORE."""
    context = click.get_current_context()
    if (
        context.parent is None
        or context.get_parameter_source("store") is ParameterSource.COMMANDLINE
    ):
        return store
    before: Path | None = context.parent.params["store"]
    return before


@command.command("list")
@store_option
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Show at most this many.")
@click.option("--offset", type=click.IntRange(0), default=0, metavar="N", help="Skip this many.")
@json_option
@click.pass_context
def list_speakers(
    context: click.Context, store: Path | None, limit: int | None, offset: int, as_json: bool
) -> None:
    """Show each speaker, in the order of their names."""
    path = _chosen(store)
    with open_store(path, must_exist=path is not None) as opened:
        speakers = opened.speakers(limit, offset)
    if as_json or (context.parent and context.parent.params["as_json"]):
        click.echo(json.dumps([speaker.as_dict() for speaker in speakers]))
    elif speakers:
        rows = (
            f"{s.recordings:10} {s.seconds:8.1f} s  {s.updated[:10]}  {s.name}" for s in speakers
        )
        click.echo("\n".join(["Recordings     Speech  Updated     Name", *rows]))
    else:
        log.info("No speakers to show in %s", opened.path)


@command.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@store_option
def remove(names: tuple[str, ...], store: Path | None) -> None:
    """Erase these speakers for good."""
    with open_store(_chosen(store), must_exist=True) as opened:
        opened.remove(*names)
    log.info("Removed %s", ", ".join(names))


@command.command()
@click.argument("file", metavar="FILE.npz", type=PATH)
@click.argument("names", metavar="[NAME]...", nargs=-1)
@store_option
def export(file: Path, names: tuple[str, ...], store: Path | None) -> None:
    """Write these speakers, or all, with the model to a file that only you can read."""
    with open_store(_chosen(store), must_exist=True) as opened:
        check_output(file, opened.path, kind=EMBEDDINGS)
        log.info("Wrote %d speaker(s) to %s", opened.export_speakers(file, names or None), file)


@command.command("import")
@click.argument("file", type=PATH)
@store_option
@store_model_option
@click.option("--add", is_flag=True, help="Add to names that are already enrolled.")
@click.option("--replace", is_flag=True, help="Replace names that are already enrolled.")
@click.option("--force", is_flag=True, help="Admit recordings that sound like another person.")
def import_speakers(
    file: Path, store: Path | None, model: str | None, add: bool, replace: bool, force: bool
) -> None:
    """Enrol everybody in an export, or in the output of `brevox embed`."""
    mode = chosen_mode(add=add, replace=replace)
    with open_store(_chosen(store), model=model) as opened:
        log.info("Imported %d speaker(s)", opened.import_speakers(file, mode=mode, force=force))


@command.command("set-model")
@click.argument("model")
@store_option
def set_model(model: str, store: Path | None) -> None:
    """Score from now on with MODEL, an adapted or recalibrated copy of the store's."""
    with open_store(_chosen(store), must_exist=True) as opened:
        opened.replace_model(model)
    log.info("The store now scores with %s", model)


@command.command("save-model")
@click.argument("file", type=PATH)
@store_option
def save_model(file: Path, store: Path | None) -> None:
    """Write the store's model to FILE, to adapt or recalibrate it."""
    with open_store(_chosen(store), must_exist=True) as opened:
        check_output(file, opened.path, kind=MODEL)
        opened.model.save(file)
    log.info("Wrote %s", file)
