"""Score files: lines of `enrol test llr`."""

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike, write_atomically
from brevox.formats.lists import read_list
from brevox.formats.text import some
from brevox.formats.trials import SIDE_HEADINGS, Trials, check_distinct

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Scores:
    trials: Trials
    values: Array

    def of(self, key: Trials) -> Array:
        """The score of each trial of `key`, joined on ids. Other trials are left out."""
        scored, wanted = self.trials.pairs(), key.pairs()
        if scored.equals(wanted):
            return self.values
        joined = wanted.join(
            scored.with_columns(score=self.values),
            on=["enrol", "test"],
            how="left",
            maintain_order="left",
        )["score"]
        if joined.has_nulls():
            missing = some(map(key.name, joined.is_null().arg_true().head(3)), 2)
            raise InputError(
                f"{joined.null_count()} of the key's {len(key)} trials have no score: {missing}\n"
                f"Score every trial under the key's ids; the scores begin {self.trials.name(0)}"
            )
        if len(scored) > len(key):
            log.warning("Leaving out %d scores that are not in the key", len(scored) - len(key))
        return joined.to_numpy()


def read_scores(path: PathLike) -> Scores:
    """Lines of `enrol test score`, or VoxSRC's `score enrol test`."""
    table = read_list(path, (3,), "`enrol test score`", (*SIDE_HEADINGS, "scores?|llr"))
    in_first, in_last = (
        table.columns[k].head(100).cast(pl.Float64, strict=False).count() for k in (0, 2)
    )
    enrol, test, score = (1, 2, 0) if in_first and not in_last else (0, 1, 2)
    trials = Trials(table.columns[enrol], table.columns[test])
    values = table.numbers(score, "score").to_numpy()
    check_distinct(trials, table)
    return Scores(trials, values)


def write_scores(path: PathLike, trials: Trials, llrs: ArrayLike) -> None:
    values = np.asarray(llrs, dtype=np.float64)
    if values.shape != (len(trials),):
        raise InputError(f"{len(trials)} trials need one score each, not shape {values.shape}")
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        raise InputError(f"the score of {trials.name(row)} is {values[row]}; nothing was written")
    with write_atomically(path) as stream:
        trials.pairs().with_columns(llr=values).write_csv(
            stream, separator=" ", include_header=False, quote_style="never", float_precision=6
        )
