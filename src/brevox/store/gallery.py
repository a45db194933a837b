"""The enrolled speakers as identification needs them, kept in step with the file.

A small gallery is scored whole. In a large one, the signs of the sketches give a rough order,
and their bytes a finer one near the top. The first speakers in that order are scored exactly.
The rest fall into ever wider bands of rank, and one speaker is scored for each band.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.core.parallel import blocks
from brevox.model import Model
from brevox.model.parties import Parties
from brevox.store.records import Voices
from brevox.store.sketches import sketch
from brevox.store.tables import Tables

MOST_SCORED_WHOLE = 1000
SHORTLIST, BANDS = 48, 32

_PANELS = 8
"""A change to a small gallery costs the preparation of one of these."""
_REFINED_BYTES = 8 << 20
_CACHED_ROWS = 256


@dataclass(frozen=True)
class Panel:
    """Speakers to be scored exactly."""

    model: Model
    names: list[str]
    voices: Voices
    stands_for: Array
    """How many speakers each one's likelihood ratio counts for, itself included."""

    @cached_property
    def parties(self) -> Parties:
        return self.model.prepare(self.voices.embeddings, self.voices.members)


class Gallery:
    """Rows are speakers' ids. One thread at a time may use it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._width = len(model.require_support().familiarity.mean_)
        self._forget()

    def panels(self, tables: Tables, test: Embeddings, shortlist: int) -> list[Panel]:
        """Between them they stand for every speaker once."""
        self._catch_up(tables)
        ids = np.flatnonzero(self._revisions)
        if len(ids) <= max(MOST_SCORED_WHOLE, shortlist + BANDS):
            return self._everybody(tables, ids)
        self._panels = {}
        ranks, stands_for = banded_ranks(len(ids), shortlist)
        return [self._panel(tables, self._ranked(ids, test)[ranks], stands_for)]

    def _forget(self) -> None:
        self._revision = 0
        self._revisions = np.zeros(0, np.int64)
        self._sketches = np.zeros((0, self._width), np.int8)
        self._signs = _signs(self._sketches)
        self._panels: dict[bytes, Panel] = {}

    def _catch_up(self, tables: Tables) -> None:
        revision = tables.revision()
        if revision == self._revision:
            return
        if revision < self._revision:
            self._forget()
        self._make_room(tables.last_id() + 1)
        for batch in tables.changes_after(self._revision):
            ids, revisions, contents = map(list, zip(*batch, strict=True))
            sketches = np.frombuffer(b"".join(contents), np.int8).reshape(len(ids), -1)
            self._revisions[ids], self._sketches[ids] = revisions, sketches
            self._signs[:, ids] = _signs(sketches)
        self._revision = revision

    def _make_room(self, rows: int) -> None:
        held = len(self._revisions)
        if rows <= held:
            return
        rows += rows // 4
        # Unlike np.pad, np.zeros takes no memory for the rows that are still unused.
        sketches = np.zeros((rows, self._width), np.int8)
        sketches[:held] = self._sketches
        self._sketches = sketches
        self._revisions = np.pad(self._revisions, (0, rows - held))
        self._signs = np.pad(self._signs, ((0, 0), (0, rows - held)))

    def _everybody(self, tables: Tables, ids: Array) -> list[Panel]:
        panels = {}
        for number in np.unique(ids % _PANELS):
            part = ids[ids % _PANELS == number]
            key = self._revisions[part].tobytes()
            panels[key] = self._panels.get(key) or self._panel(tables, part, np.ones(len(part)))
        self._panels = panels
        return list(panels.values())

    def _panel(self, tables: Tables, ids: Array, stands_for: Array) -> Panel:
        voices = Voices.unpack([tables.recordings(speaker) for speaker in ids.tolist()])
        return Panel(self._model, tables.names(ids.tolist()), voices, stands_for)

    def _ranked(self, ids: Array, test: Embeddings) -> Array:
        wanted = sketch(self._model, Voices(test, [np.arange(1)]))
        differing = np.zeros(ids[-1] + 1, np.uint16)
        for words, word in zip(self._signs, _signs(wanted), strict=True):
            differing += np.bitwise_count(words[: len(differing)] ^ word)
        order = ids[np.argsort(differing[ids], kind="stable")]
        best, direction = order[: _REFINED_BYTES // self._width], wanted[0].astype(np.float32)
        likeness = np.concatenate(
            [
                self._sketches[best[part]].astype(np.float32) @ direction
                for part in blocks(len(best), _CACHED_ROWS)
            ]
        )
        best[:] = best[np.argsort(-likeness)]
        return np.asarray(order)


def banded_ranks(size: int, shortlist: int) -> tuple[Array, Array]:
    """The ranks to score, from 0, and how many of the `size` ranks each stands for."""
    bands = np.geomspace(shortlist, size, BANDS + 1).round().astype(int)
    edges = np.unique(np.r_[np.arange(shortlist), bands])
    return (edges[:-1] + edges[1:]) // 2, np.diff(edges)


def _signs(sketches: Array) -> Array:
    """(words, n): 64 signs to a word."""
    bits = np.packbits(sketches > 0, axis=1)
    return np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64).T
