"""The store's model, with all that has been prepared for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from brevox.core.parallel import blocks
from brevox.extractors.probe import same_extractor
from brevox.formats import model_file
from brevox.model import Model
from brevox.model.neighbours import trained_conditions
from brevox.store.gallery import MOST_SCORED_WHOLE, Gallery
from brevox.store.recent import RecentSpeakers
from brevox.store.records import Voices, unpack_stage
from brevox.store.screen import Basis, Screen
from brevox.store.tables import Tables

BATCH_SPEAKERS = 512


@dataclass
class Scoring:
    model: Model
    basis: Basis | None = None
    """None while the gallery is small enough to need no sketches."""
    token: str | None = None
    """Names these two in the file. None until they are there."""
    recent: RecentSpeakers = field(default_factory=RecentSpeakers, init=False)

    @classmethod
    def read(cls, tables: Tables, where: object, earlier: Model | None) -> Self:
        content, basis = tables.model()
        model = unpack_stage(content, Model, where)
        # A file cannot hold an extractor that is a Python function.
        if earlier and earlier.recipe.pretrained and embed_alike(earlier, model):
            model.recipe.pretrained = earlier.recipe.pretrained
        return cls(
            model, unpack_stage(basis, Basis, where) if basis else None, tables.model_token()
        )

    @cached_property
    def screen(self) -> Screen | None:
        return Screen(self.model, self.basis) if self.basis else None

    @cached_property
    def gallery(self) -> Gallery:
        return Gallery(self.model, self.screen)

    def fit_for(self, speakers: int) -> Self:
        """This, or else a successor with the sketches that so large a gallery needs."""
        if self.basis or speakers <= MOST_SCORED_WHOLE:
            return self
        return type(self)(self.model, Basis.of(self.model))

    def written(self, tables: Tables) -> Self:
        """Put the model in the file, and sketch the speakers there anew."""
        sketches: dict[int, bytes] = {}
        ids = [entry.id for entry in tables.entries()]
        for part in blocks(len(ids), BATCH_SPEAKERS):
            voices = self.unpack([tables.recordings(speaker) for speaker in ids[part]])
            sketches.update(zip(ids[part], self.sketches(voices), strict=True))
        tables.set_sketches(sketches, self.screen.layout.itemsize if self.screen else 0)
        basis = model_file.to_bytes(self.basis) if self.basis else b""
        return replace(self, token=tables.set_model(model_file.to_bytes(self.model), basis))

    def sketches(self, voices: Voices) -> list[bytes]:
        return self.screen.sketch(voices) if self.screen else [b""] * len(voices.members)

    def unpack(self, speakers: Sequence[Sequence[bytes]]) -> Voices:
        """Refuses recordings that lack a quality that the model needs."""
        voices, conditions = (
            Voices.unpack(speakers),
            trained_conditions(self.model.require_support()),
        )
        conditions.narrowness(voices.embeddings.qualities)
        conditions.noisiness(voices.embeddings.qualities)
        return voices


def embed_alike(one: Model, other: Model) -> bool:
    if one is other:
        return True
    return one.dimensions == other.dimensions and same_extractor(
        one.extractor_fingerprint, other.extractor_fingerprint
    )
