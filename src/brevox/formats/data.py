"""The DATA of a command: audio or embeddings, told apart by the file's name."""

from collections.abc import Mapping
from pathlib import Path

from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.core.segment import Segment
from brevox.formats.embeddings import holds_embeddings, read_embeddings
from brevox.formats.manifest import read_segments


def read_data(
    path: PathLike,
    where: Mapping[str, str] | None = None,
    *,
    allow_pipes: bool = False,
    utt2dur: Path | None = None,
    utt2spk: Path | None = None,
    needs_durations: bool = True,
) -> list[Segment] | Embeddings:
    """See `read_segments` and `read_embeddings` for the settings."""
    if not holds_embeddings(path):
        if utt2dur or utt2spk:
            raise InputError(f"--utt2dur and --utt2spk go with embeddings, and {path} is audio")
        return read_segments(path, where, allow_pipes=allow_pipes)
    if where:
        raise InputError("only a manifest can be filtered by column, and these are embeddings")
    return read_embeddings(
        path,
        allow_pipes=allow_pipes,
        utt2dur=utt2dur,
        utt2spk=utt2spk,
        needs_durations=needs_durations,
    )
