"""The enrolled speakers as identification needs them, kept in step with the file.

A small gallery is scored whole. In a large one, the first terms of the sketches give a rough
order, and whole sketches a finer one near the top. The first speakers in that order are scored
from their embeddings. The rest fall into ever wider bands of rank, and one speaker from each
band is scored to stand for it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.model import Model
from brevox.model.parties import Parties
from brevox.store.records import Voices
from brevox.store.screen import Query, Screen, dot_bytes
from brevox.store.tables import Tables

MOST_SCORED_WHOLE = 1000

_PANELS = 8
"""A change to a small gallery costs the preparation of one of these."""
_ROUGH_TERMS, _REFINED_SPEAKERS = 128, 8192
_SHORTLIST, _BANDS = 64, 32


@dataclass(frozen=True)
class Panel:
    """Speakers who may become candidates."""

    model: Model
    names: list[str]
    voices: Voices

    @cached_property
    def parties(self) -> Parties:
        return self.voices.prepare(self.model)


@dataclass(frozen=True)
class Selection:
    panels: list[Panel]
    gallery_size: int
    other_ratios: float = 0.0
    """The summed likelihood ratios of the speakers who are on no panel."""


class Gallery:
    """One thread at a time may use it."""

    def __init__(self, model: Model, screen: Screen | None) -> None:
        self._model = model
        self._index = _Index(screen) if screen else None
        self._panels: dict[tuple[int, ...], Panel] = {}

    def select(self, tables: Tables, test: Embeddings, top: int) -> Selection:
        """Enough of the gallery to hold the `top` likeliest speakers."""
        if self._index is None or self._index.catch_up(tables) <= MOST_SCORED_WHOLE:
            return self._everybody(tables)
        self._panels = {}
        screen = self._index.screen
        query = screen.query(test)
        ranked = self._index.ranked(query)
        ranks, stands_for = banded_ranks(len(ranked), _SHORTLIST + top)
        ids = ranked[ranks]
        voices = _voices(tables, ids.tolist())
        llrs = screen.close_llrs(self._index.sketches[ids], voices, query)
        best = np.argsort(-llrs, kind="stable")[:top]
        stands_for[best] -= 1
        panel = self._panel(tables, ids[best].tolist())
        return Selection([panel], len(ranked), float(stands_for @ np.exp(llrs)))

    def _everybody(self, tables: Tables) -> Selection:
        entries, panels = tables.entries(), {}
        for number in range(_PANELS):
            if part := [entry for entry in entries if entry.id % _PANELS == number]:
                ids, revisions = zip(*part, strict=True)
                panels[revisions] = self._panels.get(revisions) or self._panel(tables, list(ids))
        self._panels = panels
        return Selection(list(panels.values()), len(entries))

    def _panel(self, tables: Tables, ids: list[int]) -> Panel:
        return Panel(self._model, tables.names(ids), _voices(tables, ids))


class _Index:
    """Every sketch in memory, in the row of its speaker's id."""

    def __init__(self, screen: Screen) -> None:
        self.screen, self._revision = screen, 0
        self.sketches: Array = np.zeros(0, screen.layout)
        self._is_enrolled = np.zeros(0, bool)
        # What the pass over everybody reads is also kept apart, where it lies close together.
        self._rough_terms = self.sketches["terms"][:, :_ROUGH_TERMS]
        self._scales = np.zeros((0, 3), np.float32)

    def catch_up(self, tables: Tables) -> int:
        """Read only what has changed. Returns the number of speakers."""
        revision = tables.revision()
        if revision < self._revision:
            # An earlier copy of the file has been put back.
            self._revision, self._is_enrolled[:] = 0, False
        if (rows := tables.last_id() + 1) > len(self.sketches):
            self._grow(rows + rows // 4)
        for batch in tables.changes_after(self._revision):
            ids, is_enrolled, contents = map(list, zip(*batch, strict=True))
            new = np.frombuffer(b"".join(contents), self.screen.layout)
            self.sketches[ids], self._is_enrolled[ids] = new, is_enrolled
            self._rough_terms[ids] = new["terms"][:, :_ROUGH_TERMS]
            self._scales[ids] = np.column_stack([new["step"], new["mean"], new["deviation"]])
        self._revision = revision
        return int(np.count_nonzero(self._is_enrolled))

    def ranked(self, query: Query) -> Array:
        """All the speakers' ids, the likeliest first."""
        ids = np.flatnonzero(self._is_enrolled)
        step, mean, deviation = self._scales.take(ids, axis=0).T
        scores = dot_bytes(self._rough_terms[: ids[-1] + 1], query.terms[:_ROUGH_TERMS])[ids] * step
        order = ids[np.argsort(-query.normalised(scores, mean, deviation).astype(np.float32))]
        best = order[:_REFINED_SPEAKERS]
        best[:] = best[np.argsort(-self.screen.rough_llrs(self.sketches.take(best), query))]
        return order

    def _grow(self, rows: int) -> None:
        def grown(array: Array) -> Array:
            larger = np.zeros((rows, *array.shape[1:]), array.dtype)
            larger[: len(array)] = array
            return larger

        self.sketches, self._is_enrolled = grown(self.sketches), grown(self._is_enrolled)
        self._rough_terms, self._scales = grown(self._rough_terms), grown(self._scales)


def banded_ranks(size: int, shortlist: int) -> tuple[Array, Array]:
    """The ranks to score, from 0, and how many of the `size` ranks each stands for."""
    shortlist = min(shortlist, size)
    bands = np.geomspace(shortlist, size, _BANDS + 1).round().astype(int)
    edges = np.unique(np.r_[np.arange(shortlist), bands])
    return (edges[:-1] + edges[1:]) // 2, np.diff(edges)


def _voices(tables: Tables, ids: list[int]) -> Voices:
    return Voices.unpack([tables.recordings(speaker) for speaker in ids])
