"""A sketch of each speaker, from which any trial's LLR follows roughly and cheaply.

The cosine of two embeddings would not do: it mostly tells whether they share a channel. Before
cohort normalisation a score is close to a bilinear form, and Nyström's method finds that form
for any back end. With g(x) the scores of x against fixed probes, and V Λ Vᵀ those among them,

    score(e, t) ≈ (g(e) V / |Λ|) · (g(t) V sign Λ).

A sketch holds the first factor, a byte to a term and the strongest first. It also holds what
turns a score into an LLR: the speaker's qualities, and their standing against the cohort, which
is most of the cost of preparing them. Residuals are too wide to sketch.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from brevox.backend import Side
from brevox.backend.combined import split_residual
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.parallel import blocks
from brevox.core.stage import Stage
from brevox.model import Model
from brevox.model.parties import Parties
from brevox.store.records import Voices

_MOST_PROBES = 1200
_MOST_TERMS, _SPARE_TERMS = 512, 16
_LEAST_STRENGTH = 1e-6
_CACHED_BYTES = 1 << 17
_QUALITIES = ("seconds", "bandwidth_hz", "snr_db", "speechlikeness", "distortion", "remoteness")


class Basis(Stage, kw_only=True):
    """Kept in the store, since its sketches mean nothing without it."""

    probes: Array
    """The cohort's members come first."""
    qualities: Qualities
    axes: Array
    """V, (probes, terms)."""
    strengths: Array
    """Λ"""

    @classmethod
    def of(cls, model: Model) -> Self:
        probes = _probes(model)
        side, _ = split_residual(_without_cohort(model).prepare(probes[:_MOST_PROBES]).side)
        strengths, axes = np.linalg.eigh(side.matrix(side))
        terms = min(_MOST_TERMS, probes.vectors.shape[1] + _SPARE_TERMS)
        kept = np.argsort(-abs(strengths))[:terms]
        kept = kept[abs(strengths[kept]) > _LEAST_STRENGTH * abs(strengths).max()]
        return cls(
            probes=probes.vectors,
            qualities=probes.qualities,
            axes=axes[:, kept].astype(np.float32),
            strengths=strengths[kept].astype(np.float32),
        )


@dataclass(frozen=True)
class Query:
    """A test, as sketches are compared with it."""

    party: Parties
    terms: Array
    mean: Array
    deviation: Array

    def normalised(self, scores: Array, means: Array, deviations: Array) -> Array:
        """`scores` against speakers whose own cohort scores have these moments."""
        return np.asarray(
            ((scores - means) / deviations + (scores - self.mean) / self.deviation) / 2
        )


class Screen:
    def __init__(self, model: Model, basis: Basis) -> None:
        self.basis, self._model = basis, _without_cohort(model)
        self._cohort = model.recipe.backend.cohort
        numbers = ("step", "mean", "deviation", "familiarity", *_QUALITIES)
        self.layout: np.dtype[Any] = np.dtype(
            [*((name, "<f4") for name in numbers), ("terms", "i1", basis.strengths.shape)]
        )

    def sketch(self, voices: Voices) -> list[bytes]:
        speakers = voices.prepare(self._model)
        sketches = np.empty(len(voices.members), self.layout)
        terms, sketches["mean"], sketches["deviation"] = self._probed(speakers)
        terms /= abs(self.basis.strengths)
        sketches["step"] = abs(terms).max(axis=1) / 127 + 1e-30
        sketches["terms"] = np.rint(terms / sketches["step"][:, None])
        sketches["familiarity"], measured = speakers.familiarity, speakers.qualities.columns()
        for name in _QUALITIES:
            sketches[name] = measured.get(name, np.nan)
        return [sketch.tobytes() for sketch in sketches]

    def query(self, test: Embeddings) -> Query:
        party = self._model.prepare(test)
        terms, mean, deviation = self._probed(party)
        return Query(party, terms[0] * np.sign(self.basis.strengths), mean, deviation)

    def rough_llrs(self, sketches: Array, query: Query) -> Array:
        """From the sketches alone."""
        scores = dot_bytes(sketches["terms"], query.terms) * sketches["step"]
        scores = query.normalised(scores, sketches["mean"], sketches["deviation"])
        # Sketches hold no channel trace. The test's own stands in, as a gallery mostly shares it.
        traces = query.party.qualities[np.zeros(len(sketches), int)].channel_trace
        return self._llrs(scores, sketches, query, traces)

    def close_llrs(self, sketches: Array, voices: Voices, query: Query) -> Array:
        """From the embeddings too, and as exact as the sketches' single precision."""
        speakers = voices.prepare(self._model)
        (known, known_residual), (test, test_residual) = map(
            split_residual, (speakers.side, query.party.side[np.zeros(len(sketches), int)])
        )
        scores = query.normalised(known.pairs(test), sketches["mean"], sketches["deviation"])
        if known_residual and test_residual:
            scores += known_residual.pairs(test_residual)
        return self._llrs(scores, sketches, query, speakers.qualities.channel_trace)

    def _llrs(self, scores: Array, sketches: Array, query: Query, traces: Array | None) -> Array:
        columns = {name: sketches[name].astype(np.float64) for name in _QUALITIES}
        known = {name: v for name, v in columns.items() if not np.isnan(v).any()}
        enrol = Qualities(**known, channel_trace=traces)
        test = query.party.qualities
        if self._cohort:
            enrol = _standing(enrol, sketches["mean"], sketches["deviation"])
            test = _standing(test, query.mean, query.deviation)
        test = test[np.zeros(len(scores), int)]
        llrs = self._model.recipe.calibrator.transform(scores, enrol, test)
        familiarity = sketches["familiarity"] * query.party.familiarity
        return self._model.require_support().temper(llrs, familiarity)

    def _probed(self, parties: Parties) -> tuple[Array, Array, Array]:
        """g V, and the mean and deviation of the scores against the nearest of the cohort."""
        scores, axes = split_residual(parties.side)[0].matrix(self._probes), self.basis.axes
        terms = scores[:, : len(axes)].astype(np.float32) @ axes
        if self._cohort is None:
            return terms, np.zeros(len(terms)), np.ones(len(terms))
        means, deviations = self._cohort.moments(scores[:, : len(self._cohort.vectors_)])
        return terms, means, deviations

    @cached_property
    def _probes(self) -> Side:
        vectors, qualities = self.basis.probes, self.basis.qualities
        probes = self._model.prepare(Embeddings(vectors, qualities, np.arange(len(vectors))))
        return split_residual(probes.side)[0]


def dot_bytes(rows: Array, vector: Array) -> Array:
    """BLAS takes no bytes, so they become floats a cacheful at a time."""
    parts = blocks(len(rows), _CACHED_BYTES // rows.shape[1])
    return np.concatenate([rows[part].astype(np.float32) @ vector for part in parts])


def _standing(qualities: Qualities, means: Array, deviations: Array) -> Qualities:
    return dataclasses.replace(qualities, cohort_mean=means, cohort_deviation=deviations)


def _without_cohort(model: Model) -> Model:
    backend = replace(model.recipe.backend, cohort=None)
    return replace(model, recipe=replace(model.recipe, backend=backend))


def _probes(model: Model) -> Embeddings:
    """The cohort's real voices, if there is one, and random ones to span what those leave out."""
    support, cohort = model.require_support(), model.recipe.backend.cohort
    usual, rng = support.familiarity, np.random.default_rng(0)
    width = len(usual.mean_)
    real = cohort.members.vectors if cohort else np.empty((0, width))
    count = max(len(real), min(_MOST_PROBES, 4 * width))
    drawn = rng.normal(usual.mean_, np.sqrt(usual.variances_), (count - len(real), width))
    known = cohort.members.qualities if cohort else support.validation.enrol
    rows = np.r_[np.arange(len(real)), rng.integers(len(known), size=len(drawn))]
    qualities = Qualities(**{name: v.astype(float) for name, v in known[rows].columns().items()})
    return Embeddings(np.vstack([real, drawn]).astype(np.float32), qualities, np.arange(count))
