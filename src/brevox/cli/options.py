"""Options and endings that several commands share."""

import json
import logging
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import click
from click.core import ParameterSource

from brevox.audio.headers import AUDIO_SUFFIXES
from brevox.core.errors import InputError
from brevox.model.policy import Policy

log = logging.getLogger(__name__)

_KALDI_TABLES = ("wav.scp", "segments", "utt2spk", "spk2utt", "spk2gender", "utt2uniq", "utt2dur")

MODEL, CALIBRATION, EMBEDDINGS = "a model", "a calibration", "a file of embeddings"
_KINDS_BY_SUFFIX = {
    **dict.fromkeys(AUDIO_SUFFIXES, "a recording"),
    **dict.fromkeys((".npz", ".ark", ".scp"), EMBEDDINGS),
    ".onnx": "a network",
    ".toml": "a recipe",
}
_KINDS_BY_START = {
    rb"SQLite format 3\0": "a speaker store or another database",
    rb'(?s).{8}\{.*?\\"holds\\":\\"Model\\"': MODEL,
    rb'(?s).{8}\{.*?\\"holds\\":': CALIBRATION,
    rb'(?i)(\xef\xbb\xbf|.*[,;|\t])?"?path"?([,;|\t]|\r?\n)': "a manifest",
    rb"(?i)([^\s,;|]+[ ,;|\t]+){2,3}((non)?target|targettype)[\s,;|]": "a key",
    rb"([01] \S+ \S+\.[a-z]\w+\r?\n){2}": "a key",
}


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


def check_output(output: Path, *inputs: Path | str | None, kind: str | None = None) -> None:
    """Refuse, before any long work, an output that would fail or would replace source data.

    An older file of a known kind is replaced only by an output of that `kind`.
    """
    if output.is_dir():
        raise InputError(f"{output} is a folder; name a file to write")
    folder = next((parent for parent in output.parents if parent.exists()), None)
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder, so {output} cannot be written")
    _check_spares(output, inputs)
    if output.is_file() and (older := _kind_of(output)) not in (None, kind):
        raise InputError(f"{output} is {older}, and would be lost; name another file to write")


def _check_spares(output: Path, inputs: Iterable[Path | str | None]) -> None:
    if not output.is_file():
        return
    given = [Path(one) for one in inputs if one]
    given += [one.with_suffix(".ark") for one in given if one.suffix == ".scp"]
    if any(one.exists() and output.samefile(one) for one in given):
        raise InputError(f"{output} is also an input; name another file to write")


def _kind_of(file: Path) -> str | None:
    """An option whose value was left out takes the next argument, which is often one of these."""
    if file.name in _KALDI_TABLES:
        return "a table of a Kaldi data directory"
    with suppress(OSError), file.open("rb") as stream:
        start = stream.read(1024)
        for pattern, kind in _KINDS_BY_START.items():
            if re.match(pattern, start):
                return kind
    return _KINDS_BY_SUFFIX.get(file.suffix.lower())


def check_report(report: Path, *inputs: Path | str | None) -> None:
    check_output(report, *inputs)
    # A device, such as /dev/stdout, has no extension.
    if report.suffix.lower() not in (".html", ".htm", ""):
        raise InputError(f"a report is a web page, so {report} will not do; name an .html file")


def check_spares_audio(output: Path, items: object) -> None:
    """Refuse an output that is one of the recordings in DATA, once that has been read."""
    if isinstance(items, list):
        _check_spares(output, {segment.path for segment in items})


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
