"""The command line. Each command is the `command` of the module of its name."""

import difflib
import io
import logging
import sys
from typing import Any

import click

from brevox.cli.progress import show_progress
from brevox.core.errors import BrevoxError
from brevox.core.extras import import_extra, naming_extras
from brevox.core.progress import tracker

COMMANDS = (
    "verify",
    "enrol",
    "identify",
    "speakers",
    "listen",
    "serve",
    "train",
    "embed",
    "score",
    "eval",
    "calibrate",
    "adapt",
    "models",
    "study",
    "convert",
)
_EXTRAS = {"study": "reports"}
"""Of the commands that need more than their module imports at its start."""


class _Commands(click.Group):
    """Imports only the command that runs, so `verify` starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        try:
            module = import_extra(f"brevox.cli.{cmd_name}", _EXTRAS.get(cmd_name))
        except BrevoxError as error:
            return _unavailable(cmd_name, error)
        command: click.Command = module.command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        # Click suggests only among commands that are already imported.
        if args[0] not in COMMANDS and (close := difflib.get_close_matches(args[0], COMMANDS, 1)):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {close[0]!r}?")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with naming_extras():
                return super().invoke(ctx)
        except BrevoxError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(cause) from error


def _unavailable(name: str, error: BrevoxError) -> click.Command:
    """Stands in the list of commands for one whose extra is missing."""

    @click.command(
        name,
        help=str(error),
        short_help=f"({str(error).rpartition('run: ')[2]})",
        context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
    )
    def refuse() -> None:
        raise error

    return refuse


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="brevox")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress, and log only warnings.")
def main(quiet: bool) -> None:
    """Speaker verification that stays accurate and honest on a few seconds of speech."""
    # Windows gives redirected output a code page that lacks the letters of most names.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("brevox")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    tracker.set(None if quiet else show_progress)
