"""What every transform and scorer has in common."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.inputs import check_settings, is_known, label_codes, speech_seconds
from brevox.backend.sessions import is_long_version
from brevox.core.arrays import Array, as_rows
from brevox.core.embeddings import Qualities, Rows
from brevox.core.errors import InputError
from brevox.core.stage import Stage


@dataclass(frozen=True)
class TrainingSet(Rows):
    """Checked training data: (n, dim) float64 vectors and integer labels."""

    vectors: Array
    sessions: Array
    speakers: Array | None
    qualities: Qualities | None
    is_labelled: Array
    """False where the speaker is unknown, unless all are: then `speakers` is None."""

    @classmethod
    def of(
        cls,
        vectors: ArrayLike,
        speakers: ArrayLike | None,
        sessions: ArrayLike | None,
        qualities: Qualities | None,
    ) -> Self:
        """Without `sessions`, every row is a session of its own."""
        rows = as_rows(vectors, "training vectors")
        n = len(rows)
        if qualities is not None and len(qualities) != n:
            raise InputError(f"{len(qualities)} qualities came with {n} vectors; give one each")
        occasions = np.arange(n) if sessions is None else label_codes(sessions, "sessions", n)
        if speakers is None or not (known := is_known(speakers, "speakers", n)).any():
            return cls(rows, occasions, None, qualities, np.ones(n, bool))
        return cls(rows, occasions, label_codes(speakers, "speakers", n), qualities, known)

    def speaker_codes(self, needed_by: str) -> Array:
        """(n,) speakers as 0..s-1, without the gaps that selecting rows leaves."""
        if self.speakers is None:
            raise InputError(f"{needed_by} learns from speakers; give each vector a speaker label")
        return label_codes(self.speakers, "speakers", len(self))

    def seconds(self, needed_by: str) -> Array:
        return speech_seconds(self.qualities, len(self), needed_by)


class BackendStage(Stage, kw_only=True):
    """A stage that learns from speaker vectors. Subclasses implement `_learn`."""

    learns_from_unlabelled: ClassVar[bool] = False
    """Otherwise, rows of unknown speakers are left out if any speaker is known."""

    fit_on: Literal["all", "long", "cuts"] = "all"
    """Every item, only each session's longest, or all but those."""

    def fit(
        self,
        vectors: ArrayLike,
        speakers: ArrayLike | None = None,
        *,
        sessions: ArrayLike | None = None,
        qualities: Qualities | None = None,
    ) -> Self:
        """Learn from the rows of (n, dim) `vectors` that `fit_on` selects."""
        check_settings(self)
        data = self._select(TrainingSet.of(vectors, speakers, sessions, qualities))
        self.forget_derived()
        self._learn(data)
        return self

    def _select(self, data: TrainingSet) -> TrainingSet:
        if not (self.learns_from_unlabelled or data.is_labelled.all()):
            data = data[data.is_labelled]
        if self.fit_on == "all":
            return data
        seconds = data.seconds(f'fit_on = "{self.fit_on}"')
        long = is_long_version(data.sessions, seconds, speakers=data.speakers)
        if self.fit_on == "long":
            return data[long]
        if long.all():
            raise InputError(
                'fit_on = "cuts" found no cuts, as every session has one item; '
                'add cuts under the session of their recording, or use fit_on = "all"'
            )
        return data[~long]

    def _learn(self, data: TrainingSet) -> None:
        """Set the learned fields."""
        raise NotImplementedError


class Transform(BackendStage, tag_field="kind", kw_only=True):
    """Maps vectors to vectors, each row by itself."""

    def transform(self, vectors: ArrayLike, qualities: Qualities | None = None) -> Array:
        """(n, dim) vectors as new (n, dim_out) ones."""
        raise NotImplementedError

    def fit_transform(
        self,
        vectors: ArrayLike,
        speakers: ArrayLike | None = None,
        *,
        sessions: ArrayLike | None = None,
        qualities: Qualities | None = None,
    ) -> Array:
        """Fit, and return all the training vectors as the next stage should learn them."""
        self.fit(vectors, speakers, sessions=sessions, qualities=qualities)
        return self.transform(vectors, qualities)


class Side(Protocol):
    """Enrolment models or test segments, prepared once for any number of trials."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Array | slice) -> Self: ...

    def in_bulk(self) -> Self:
        """This side as many blocks of trials share it: moved to the current device once."""
        ...

    def matrix(self, test: Self) -> Array:
        """New (len(self), len(test)) scores of every row against every row of `test`."""
        ...

    def pairs(self, test: Self) -> Array:
        """New (n,) scores of row i against row i of `test`."""
        ...


class Scorer(BackendStage, tag_field="kind", kw_only=True):
    """Compares vectors. A higher score speaks for the same speaker."""

    def prepare(
        self,
        vectors: ArrayLike,
        qualities: Qualities | None = None,
        groups: ArrayLike | None = None,
    ) -> Side:
        """One side of the trials. `groups`, integers 0..g-1, pools rows into g models."""
        raise NotImplementedError

    def score(
        self,
        enrol: ArrayLike,
        test: ArrayLike,
        enrol_qualities: Qualities | None = None,
        test_qualities: Qualities | None = None,
    ) -> Array:
        """(n_enrol, n_test) scores."""
        return self.prepare(enrol, enrol_qualities).matrix(self.prepare(test, test_qualities))
