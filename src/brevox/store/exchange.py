"""Exports: an embeddings file, as `brevox embed` writes it, that also holds the model."""

import os
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.extractors.probe import same_extractor
from brevox.formats import model_file
from brevox.formats.embeddings import (
    embeddings_extractor,
    holds_embeddings,
    read_embeddings,
    write_embeddings,
)
from brevox.model import Model
from brevox.store.admission import Proposal
from brevox.store.names import checked_name
from brevox.store.records import pack, unpack_stage

_MODEL_MEMBER = "model.npy"


def write_export(path: Path, embeddings: Embeddings, model: Model) -> None:
    target = path.resolve()
    if path.suffix.lower() != ".npz" or (target.exists() and not target.is_file()):
        raise InputError(f"speakers cannot be exported to {path}; name a file that ends in .npz")
    target.parent.mkdir(parents=True, exist_ok=True)
    # Only its owner can enter this folder, so the file is at no time open to others.
    with tempfile.TemporaryDirectory(prefix=".brevox-", dir=target.parent) as folder:
        partial = Path(folder, "export.npz")
        write_embeddings(partial, embeddings, model.extractor_fingerprint)
        partial.chmod(0o600)
        with partial.open("r+b") as stream:
            with (
                zipfile.ZipFile(stream, "a") as archive,
                archive.open(_MODEL_MEMBER, "w") as member,
            ):
                np.save(member, np.frombuffer(model_file.to_bytes(model), np.uint8))
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)


@dataclass(frozen=True)
class Offer:
    """The speakers in an export, or in any embeddings file that names them."""

    path: Path
    proposals: list[Proposal]
    width: int
    extractor: str | None
    model: Model | None
    """Only an export holds one."""

    @classmethod
    def read(cls, path: Path) -> Self:
        if path.exists() and not (holds_embeddings(path) or zipfile.is_zipfile(path)):
            raise InputError(
                f"{path} is not a file of embeddings; make one from a store with "
                "`brevox speakers export`, or from audio with `brevox embed`"
            )
        embeddings = read_embeddings(path)
        if embeddings.speakers is None or not all(embeddings.speakers):
            raise InputError(f"{path} does not name the speaker of every embedding; add them")
        if abs(embeddings.vectors).max() > np.finfo(np.float32).max:
            raise InputError(f"{path} holds numbers too large for embeddings; check its source")
        proposals: dict[str, Proposal] = {}
        rows = zip(
            embeddings.speakers.tolist(), embeddings.ids.tolist(), pack(embeddings), strict=True
        )
        for given, label, recording in rows:
            name = checked_name(given)
            proposal = proposals.setdefault(name, Proposal(name, [], []))
            proposal.recordings.append(recording)
            proposal.labels.append(repr(label))
        model = _model_in(path)
        extractor = model.extractor_fingerprint if model else embeddings_extractor(path)
        return cls(path, list(proposals.values()), embeddings.vectors.shape[1], extractor, model)

    def check_suits(self, model: Model, *, force: bool) -> None:
        own, width = model.extractor_fingerprint, model.dimensions
        is_other = self.extractor is not None and not same_extractor(own, self.extractor)
        if is_other or self.width != width:
            remedy = "import it into a new store" if self.model else "enrol from the audio"
            raise InputError(f"{self.path} comes from another extractor than the store's; {remedy}")
        if own and self.extractor is None and not force:
            raise InputError(
                f"{self.path} does not say which extractor made it; "
                "if you know that it was the store's, force it (--force)"
            )


def _model_in(path: Path) -> Model | None:
    if path.suffix.lower() != ".npz":
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            if _MODEL_MEMBER not in archive.namelist():
                return None
            with archive.open(_MODEL_MEMBER) as member:
                content = np.lib.format.read_array(member).tobytes()
    except (ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged ({error}); export the speakers again") from error
    return unpack_stage(content, Model, path)
