"""Speaker networks on the Hugging Face hub, each pinned to a revision and a checksum."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

from brevox.core.errors import InputError
from brevox.core.extras import import_extra
from brevox.extractors.network_features import Family

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HubModel:
    name: str
    repository: str
    file: str
    revision: str
    sha256: str
    features: Family
    licence: str

    def cached(self) -> Path | None:
        """The file in huggingface_hub's cache, found without the network."""
        found = import_extra("huggingface_hub").try_to_load_from_cache(
            self.repository, self.file, revision=self.revision
        )
        return Path(found) if isinstance(found, str) else None

    def fetch(self) -> Path:
        """The checked file, downloaded first if it is not in the cache."""
        path = self.cached() or self._download()
        with path.open("rb") as stream:
            found = hashlib.file_digest(stream, "sha256").hexdigest()
        if found != self.sha256:
            self.remove()
            raise InputError(
                f"{self.name} has the SHA-256 {found[:12]}…, not {self.sha256[:12]}…, so it was "
                "deleted; download it again, or give the path of an ONNX file"
            )
        return path

    def remove(self) -> bool:
        """Whether there was a file. The repository's other files stay in the cache."""
        if (path := self.cached()) is None:
            return False
        path.resolve().unlink()
        path.unlink(missing_ok=True)
        return True

    def _download(self) -> Path:
        hub = import_extra("huggingface_hub")
        log.info("Downloading %s (%s) from %s", self.name, self.licence, self.repository)
        try:
            return Path(hub.hf_hub_download(self.repository, self.file, revision=self.revision))
        except Exception as error:  # Its HTTP library, and so its errors, vary with the version.
            cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
            raise InputError(
                f"{self.name} could not be downloaded ({cause}); check the connection, or get "
                f"{self.file} from {self.repository} and give its path"
            ) from error


HUB_MODELS = {
    model.name: model
    for model in [
        HubModel(
            name="campplus",
            repository="csukuangfj/speaker-embedding-models",
            file="3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
            revision="0743f301363dec56491a490f6d6cbc9d67f9a3bf",
            sha256="aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
            features="3d-speaker",
            licence="Apache-2.0",
        ),
        HubModel(
            name="wespeaker-resnet34",
            repository="Wespeaker/wespeaker-voxceleb-resnet34-LM",
            file="voxceleb_resnet34_LM.onnx",
            revision="f0c48c298fd835726c27956a5d617bad7115627e",
            sha256="7bb2f06e9df17cdf1ef14ee8a15ab08ed28e8d0ef5054ee135741560df2ec068",
            features="wespeaker",
            licence="CC BY 4.0",
        ),
    ]
}
