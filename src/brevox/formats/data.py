"""The DATA of a command: audio or embeddings, told apart by the file's name."""

from collections.abc import Mapping
from pathlib import Path

from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.core.segment import Segment
from brevox.formats.embeddings import read_embeddings
from brevox.formats.manifest import read_segments


def read_data(path: PathLike, where: Mapping[str, str] | None = None) -> list[Segment] | Embeddings:
    if Path(path).suffix.lower() != ".npz":
        return read_segments(path, where)
    if where:
        raise InputError("only a manifest can be filtered by column, and these are embeddings")
    return read_embeddings(path)
