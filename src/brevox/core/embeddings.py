"""Speaker vectors with what is known about the audio behind them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from brevox.core.arrays import Array


@dataclass(frozen=True)
class Rows:
    """Columns of equal length. A column that nobody measured is None."""

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.__dataclass_fields__))))

    def __getitem__(self, rows: Array | slice | int) -> Self:
        """A single number gives one row, which is still a table."""
        kept = np.array([rows]) if isinstance(rows, int | np.integer) else rows
        return replace(self, **{name: column[kept] for name, column in self.columns().items()})

    def columns(self) -> dict[str, Any]:
        names = self.__dataclass_fields__
        return {name: column for name in names if (column := getattr(self, name)) is not None}

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        def join(columns: list[Any]) -> Any:
            first = columns[0]
            return (first.concatenate if isinstance(first, Rows) else np.concatenate)(columns)

        names = parts[0].columns()
        return cls(**{name: join([getattr(part, name) for part in parts]) for name in names})


@dataclass(frozen=True)
class Qualities(Rows):
    """What was measured of each segment, in (n,) columns."""

    seconds: Array
    """Of speech, without the pauses."""
    bandwidth_hz: Array | None = None
    snr_db: Array | None = None
    speechlikeness: Array | None = None
    """1 for speech, falling to 0 for tones, noise and music."""
    distortion: Array | None = None
    """From 0 to 1. A model finds this and those below from the embedding, so files hold none."""
    remoteness: Array | None = None
    """The log of how much further than usual the embedding lies from the training mean."""
    channel_trace: Array | None = None
    """The only one that is (n, k): which way a channel has moved the embedding."""
    cohort_mean: Array | None = None
    cohort_deviation: Array | None = None
    """Of the scores against the nearest members of the cohort."""


@dataclass(frozen=True)
class Embeddings(Rows):
    """One (dim,) vector per segment. Ids, speakers and sessions are arrays of text."""

    vectors: Array
    qualities: Qualities
    ids: Array
    speakers: Array | None = None
    sessions: Array | None = None
    """A session is one recording occasion. Its longest item is its long version."""
    residuals: Array | None = None
    """The vectors' last columns, once a back end has split them off. Files hold whole vectors."""
