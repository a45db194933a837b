"""Embeddings and models as the bytes that the store keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError
from brevox.formats import model_file
from brevox.formats.model_file import Stored
from brevox.model import Model
from brevox.model.parties import Parties
from brevox.model.soundness import check_sound
from brevox.store.errors import StoreError

_QUALITIES = ("seconds", "bandwidth_hz", "snr_db", "speechlikeness")
_QUALITY_BYTES = 8 * len(_QUALITIES)


def pack(embeddings: Embeddings) -> list[bytes]:
    """Each row's qualities, with NaN for those not measured, and then its vector."""
    records = np.empty(len(embeddings), _layout(embeddings.vectors.shape[1]))
    measured = {"speechlikeness": 1.0} | embeddings.qualities.columns()
    for name in _QUALITIES:
        records[name] = measured.get(name, np.nan)
    records["vector"] = embeddings.vectors
    return [record.tobytes() for record in records]


def unpack(contents: Sequence[bytes]) -> Embeddings:
    """The ids count from 1. No file name is kept."""
    records = np.frombuffer(b"".join(contents), _layout((len(contents[0]) - _QUALITY_BYTES) // 4))
    columns = {name: records[name].copy() for name in _QUALITIES}
    qualities = Qualities(**{name: v for name, v in columns.items() if not np.isnan(v).any()})
    return Embeddings(
        records["vector"].copy(), qualities, np.arange(1, len(records) + 1).astype(str)
    )


@dataclass(frozen=True)
class Voices:
    """Several speakers' embeddings, one speaker after another."""

    embeddings: Embeddings
    members: list[Array]
    """Each speaker's rows."""

    @classmethod
    def unpack(cls, speakers: Sequence[Sequence[bytes]]) -> Self:
        ends = np.cumsum([len(recordings) for recordings in speakers])
        joined = unpack([recording for recordings in speakers for recording in recordings])
        return cls(joined, np.split(np.arange(ends[-1]), ends[:-1]))

    def prepare(self, model: Model) -> Parties:
        needs_pooling = len(self.members) < len(self.embeddings)
        return model.prepare(self.embeddings, self.members if needs_pooling else None)


def unpack_stage(content: bytes, kind: type[Stored], where: object) -> Stored:
    """From the bytes of a model file."""
    try:
        stage = model_file.from_bytes(content, kind, f"the model in {where}")
        if isinstance(stage, Model):
            check_sound(stage, f"the model in {where}")
    except InputError as error:
        raise StoreError(str(error)) from error
    return stage


def _layout(width: int) -> np.dtype[Any]:
    return np.dtype([*((name, "<f8") for name in _QUALITIES), ("vector", "<f4", (width,))])
