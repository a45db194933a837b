"""Trials between two sets of vectors, and their error rates under resampling of speakers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from brevox.backend import Backend, score_trials
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError
from brevox.metrics import Intervals, confidence_intervals, difference_intervals
from brevox.metrics.costs import Preset
from brevox.metrics.intervals import MIN_SPEAKERS, resampled_eers
from brevox.studies.design import Design
from brevox.studies.vectors import FULL, Vectors
from brevox.training.copies import seeded

_MAX_ROWS = 3000
_MAX_OF_EACH_KIND = 50_000


@dataclass(frozen=True)
class Trials:
    enrol: Vectors
    test: Vectors
    enrol_rows: Array
    test_rows: Array
    design: Design

    @classmethod
    def between(cls, enrol: Vectors, test: Vectors, design: Design) -> Self:
        """Pairs from two sessions and one group: all of them, or a sample if they are many.

        A set that meets itself gives each pair once.
        """
        rng = seeded(design.seed, "study trials")

        def sample(rows: Array, most: int) -> Array:
            return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))

        is_symmetric = enrol is test
        enrol = enrol[sample(np.arange(len(enrol)), _MAX_ROWS)]
        test = enrol if is_symmetric else test[sample(np.arange(len(test)), _MAX_ROWS)]
        allowed = (enrol.sessions[:, None] != test.sessions) & (
            enrol.groups[:, None] == test.groups
        )
        if is_symmetric:
            allowed = np.triu(allowed)
        same = enrol.speakers[:, None] == test.speakers
        targets, impostors = allowed & same, allowed & ~same
        if len(np.unique(enrol.speakers[targets.any(axis=1)])) < MIN_SPEAKERS:
            raise InputError(f"fewer than {MIN_SPEAKERS} speakers have two such sessions")
        if not impostors.any():
            raise InputError("no speaker has an impostor of the same sex")
        cells = [sample(np.flatnonzero(kind), _MAX_OF_EACH_KIND) for kind in (targets, impostors)]
        enrol_rows, test_rows = np.divmod(np.concatenate(cells), len(test))
        return cls(enrol, test, enrol_rows, test_rows, design)

    @classmethod
    def both_cut(cls, vectors: Vectors, seconds: float, design: Design) -> Self:
        """Ben Kheder's trials."""
        cuts = vectors.at(seconds)
        return cls.between(cuts, cuts, design)

    @classmethod
    def test_cut(cls, vectors: Vectors, seconds: float, design: Design) -> Self:
        """Hong's trials, which enrol whole recordings."""
        whole = vectors.at(FULL)
        return cls.between(whole, whole if seconds == FULL else vectors.at(seconds), design)

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """The trials of all the parts, in their order."""

        def join(sides: list[Vectors], rows: list[Array]) -> tuple[Vectors, Array]:
            starts = np.cumsum([0, *map(len, sides)])
            shifted = [some + start for some, start in zip(rows, starts, strict=False)]
            return Vectors.concatenate(sides), np.concatenate(shifted)

        if not parts:
            raise InputError("no duration gives trials")
        enrol, enrol_rows = join([p.enrol for p in parts], [p.enrol_rows for p in parts])
        test, test_rows = join([p.test for p in parts], [p.test_rows for p in parts])
        return cls(enrol, test, enrol_rows, test_rows, parts[0].design)

    @property
    def speakers(self) -> tuple[Array, Array]:
        return self.enrol.speakers[self.enrol_rows], self.test.speakers[self.test_rows]

    @property
    def is_target(self) -> Array:
        return np.asarray(np.equal(*self.speakers))

    @property
    def qualities(self) -> tuple[Qualities, Qualities]:
        enrol, test = self.enrol.embeddings.qualities, self.test.embeddings.qualities
        return enrol[self.enrol_rows], test[self.test_rows]

    def scores(self, backend: Backend, mapping: Callable[[Array], Array] | None = None) -> Array:
        """`mapping` first replaces the vectors of whichever sides were cut."""

        def seen(side: Vectors) -> Embeddings:
            if mapping is None or (side.durations == FULL).all():
                return side.embeddings
            return replace(side.embeddings, vectors=mapping(side.embeddings.vectors))

        enrol = backend.prepare(seen(self.enrol))
        test = enrol if self.test is self.enrol else backend.prepare(seen(self.test))
        return score_trials(enrol, test, self.enrol_rows, self.test_rows)

    def eers(self, scores: Array) -> Array:
        """The EER, then its resampled values. Those of two systems may be subtracted."""
        return resampled_eers(scores, self.is_target, *self.speakers, **self._resampling)

    def intervals(self, scores: Array, preset: Preset) -> Intervals:
        trials = self.is_target, *self.speakers
        return confidence_intervals(scores, *trials, preset, **self._resampling)

    def differences(self, scores: Array, baseline: Array, preset: Preset) -> Intervals:
        trials = self.is_target, *self.speakers
        return difference_intervals(scores, baseline, *trials, preset, **self._resampling)

    @property
    def _resampling(self) -> dict[str, int]:
        return {"resamples": self.design.resamples, "seed": self.design.seed}
