"""Refusing an output that would destroy something, before any long work."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from brevox.audio.headers import AUDIO_SUFFIXES
from brevox.core.errors import InputError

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
