"""Options and endings that several commands share."""

import json
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import click
from click.core import ParameterSource

from brevox.core.errors import InputError
from brevox.model.policy import Policy

log = logging.getLogger(__name__)


class _Channel(click.IntRange):
    name = "channel; count them from 0"


PATH, CHANNEL = click.Path(path_type=Path, readable=False), _Channel(0)


def _parse_filters(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in text for text in given):
        raise click.BadParameter("write COLUMN=VALUE, such as sex=f")
    filters = {name.strip(): value.strip() for name, value in (t.split("=", 1) for t in given)}
    if len(filters) < len(given):
        raise click.BadParameter("give each column once")
    return filters


model_option = click.option(
    "--model",
    default="default",
    metavar="M",
    help="A model file, a hub name or an ONNX file; by default the embedded model.",
)
store_option = click.option(
    "--store",
    type=PATH,
    metavar="FILE",
    envvar="BREVOX_STORE",
    show_envvar=True,
    help="The speaker store; by default one in your data folder.",
)
store_model_option = click.option(
    "--model",
    metavar="M",
    help="The model of a new store; by default the embedded model. A store keeps its own.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
channel_option = click.option(
    "--channel",
    type=CHANNEL,
    metavar="N",
    help="Use only this channel of TEST or AUDIO, counted from 0, as for one side of a call.",
)
max_error_option = click.option(
    "--max-error",
    default=Policy.max_error,
    show_default=True,
    metavar="RATE",
    help="Decide only if the chance of being wrong is under this.",
)
features_option = click.option(
    "--features",
    metavar="NAME",
    help="For an ONNX file that does not name its features: 3d-speaker or wespeaker.",
)
where_option = click.option(
    "--where",
    multiple=True,
    metavar="COLUMN=VALUE",
    callback=_parse_filters,
    help="Use only the manifest rows with this value. May be repeated.",
)
enrol_option = click.option(
    "--enrol", type=PATH, metavar="MAP", help="The recordings of each model: `model id id ...`."
)
pipes_option = click.option(
    "--allow-pipes", is_flag=True, help="Run the shell commands in a Kaldi scp file that you trust."
)
utt2dur_option = click.option(
    "--utt2dur", type=PATH, metavar="FILE", help="For embeddings: lines of `id seconds`."
)
utt2spk_option = click.option(
    "--utt2spk", type=PATH, metavar="FILE", help="For embeddings: lines of `id speaker`."
)


def was_typed(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is ParameterSource.COMMANDLINE


def chosen_mode(*, add: bool, replace: bool) -> Literal["new", "add", "replace"]:
    if add and replace:
        raise click.UsageError("give --add or --replace, not both")
    return "add" if add else "replace" if replace else "new"


def show(answer: Mapping[str, Any], lines: Iterable[str], *, as_json: bool) -> None:
    """Print `answer` as JSON, or else `lines`, with the answer's warnings apart."""
    if as_json:
        click.echo(json.dumps(answer, allow_nan=False))
        return
    click.echo("\n".join(lines))
    for warning in answer["warnings"]:
        log.warning("Warning: %s", warning)


def end_with_refusals(refusals: Mapping[str, str], outcome: str) -> None:
    """Name every unusable segment, and fail so that no script overlooks them."""
    for name, cause in refusals.items():
        log.warning("%s", cause if cause.startswith(f"{name}:") else f"{name}: {cause}")
    if refusals:
        raise InputError(f"{len(refusals)} segment(s) could not be used; {outcome}")
