"""Score files: lines of `enrol test llr`."""

import logging
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike, write_atomically
from brevox.formats.lists import read_list
from brevox.formats.sides import B_MARK
from brevox.formats.text import some
from brevox.formats.trials import ID_HEADINGS, Trials, check_distinct, named_trials

log = logging.getLogger(__name__)

ScoreLayout: TypeAlias = Literal["kaldi", "nist", "sdsv"]

_HEADINGS = ID_HEADINGS | {"score": "scores?|llr"}
_NIST_LINE = r"\S+ \S+ [abAB] [-+.\d]\S*$"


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
    """Lines of `enrol test score`, VoxSRC's `score enrol test`, or NIST's table with sides."""
    table = read_list(path, (3,), "`enrol test score`", _HEADINGS, _NIST_LINE)
    if table.names:
        if "score" not in table.names:
            raise InputError(f"{path} has no column of scores; head it `score` or `llr`")
        trials, score = named_trials(table), -1
    else:
        in_first, in_last = (
            table.columns[k].head(100).cast(pl.Float64, strict=False).count() for k in (0, 2)
        )
        enrol, test, score = (1, 2, 0) if in_first and not in_last else (0, 1, 2)
        trials = Trials(table.columns[enrol], table.columns[test])
    values = table.numbers(score, "score").to_numpy()
    check_distinct(trials, table)
    return Scores(trials, values)


def write_scores(
    path: PathLike, trials: Trials, llrs: ArrayLike, layout: ScoreLayout = "kaldi"
) -> None:
    values = np.asarray(llrs, dtype=np.float64)
    if values.shape != (len(trials),):
        raise InputError(f"{len(trials)} trials need one score each, not shape {values.shape}")
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        raise InputError(f"the score of {trials.name(row)} is {values[row]}; nothing was written")
    with write_atomically(path) as stream:
        pl.DataFrame(_id_columns(trials, layout) | {"LLR": values}).write_csv(
            stream,
            separator="\t" if layout == "nist" else " ",
            include_header=layout == "nist",
            quote_style="never",
            float_precision=6,
        )


def _id_columns(trials: Trials, layout: ScoreLayout) -> dict[str, object]:
    if layout != "nist":
        return {"enrol": trials.enrol, "test": trials.test} if layout == "kaldi" else {}
    sides = pl.Series(["a", "b"]).gather(trials.test.str.ends_with(B_MARK).cast(pl.UInt32))
    return {
        "modelid": trials.enrol,
        "segmentid": trials.test.str.strip_suffix(B_MARK),
        "side": sides,
    }
