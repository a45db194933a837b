"""Score files: lines of `enrol test llr`."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike, saving_early, write_atomically
from brevox.formats.lists import TextList, read_list
from brevox.formats.sides import B_MARK
from brevox.formats.text import some
from brevox.formats.trials import ID_HEADINGS, Gathering, Trials, named_trials, names_sides

log = logging.getLogger(__name__)

ScoreLayout: TypeAlias = Literal["kaldi", "nist", "sdsv"]

_HEADINGS = ID_HEADINGS | {"score": "scores?|llr"}
_NIST_LINE = r"\S+ \S+ [abAB] [-+.\d]\S*$"
_NUMBER = r"(?i)^[-+−]?([\d.,]+(e[-+]?\d+)?|nan|inf(inity)?)$"
_DECIMALS, _LARGEST_DECIMAL = 6, 1e9
_MOST_TOY_TRIALS = 10


@dataclass(frozen=True, eq=False)
class Scores:
    trials: Trials
    values: Array

    def of(self, key: Trials) -> Array:
        """The score of each trial of `key`, joined on ids. Other trials are left out."""
        wanted = key.pairs()
        scored = self.trials.pairs().cast(wanted.schema)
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
    gathering, values, read = Gathering(path), [], None
    for block in read_list(path, (3,), "`enrol test score`", _HEADINGS, _NIST_LINE):
        read = read or _reader(block)
        trials, scores = read(block)
        gathering.add(block, trials)
        values.append(scores.to_numpy())
    return Scores(gathering.trials(), np.concatenate(values))


def _reader(start: TextList) -> Callable[[TextList], tuple[Trials, pl.Series]]:
    """The first block tells the form of the whole list."""
    if start.names and "score" not in start.names:
        raise InputError(f"{start.path} has no column of scores; head it `score` or `llr`")
    in_first, in_last = (start.columns[k].head(100).str.contains(_NUMBER).any() for k in (0, -1))
    score = 0 if in_first and not in_last and not start.names else -1
    written = start.columns[score]
    if len(written) > _MOST_TOY_TRIALS and set(written.unique()) == {"0", "1"}:
        raise InputError(
            f"{start.path} has only 0 and 1 for scores, as a key does; give the file of scores, "
            "or write decisions as 0.0 and 1.0"
        )
    has_sides, commas = names_sides(start), start.has_decimal_commas(score)

    def read(block: TextList) -> tuple[Trials, pl.Series]:
        ids = block if score else replace(block, columns=block.columns[1:])
        trials = named_trials(ids, has_sides=has_sides)
        return trials, block.numbers(score, "score", decimal_commas=commas)

    return read


def write_scores(
    path: PathLike, trials: Trials, llrs: ArrayLike, layout: ScoreLayout = "kaldi"
) -> None:
    write_score_blocks(path, [(trials, llrs)], layout)


def write_score_blocks(
    path: PathLike, scored: Iterable[tuple[Trials, ArrayLike]], layout: ScoreLayout = "kaldi"
) -> None:
    """Each block is written as it comes, and the file appears after the last."""
    with write_atomically(path) as stream, saving_early(stream) as save:
        for number, (trials, llrs) in enumerate(scored):
            pl.DataFrame(_id_columns(trials, layout) | {"LLR": _printable(trials, llrs)}).write_csv(
                stream,
                separator="\t" if layout == "nist" else " ",
                include_header=layout == "nist" and not number,
                quote_style="never",
                float_precision=_DECIMALS,
            )
            save()


def _printable(trials: Trials, llrs: ArrayLike) -> pl.Series:
    values = np.asarray(llrs, dtype=np.float64)
    if values.shape != (len(trials),):
        raise InputError(f"{len(trials)} trials need one score each, not shape {values.shape}")
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        raise InputError(f"the score of {trials.name(row)} is {values[row]}; nothing was written")
    # Decimals print three times as fast as floats.
    fits = max(values.max(initial=0), -values.min(initial=0)) < _LARGEST_DECIMAL
    return pl.Series(values).cast(pl.Decimal(38, _DECIMALS) if fits else pl.Float64)


def _id_columns(trials: Trials, layout: ScoreLayout) -> dict[str, object]:
    if layout != "nist":
        return {"enrol": trials.enrol, "test": trials.test} if layout == "kaldi" else {}
    tests = trials.test.cast(pl.String)
    sides = pl.Series(["a", "b"]).gather(tests.str.ends_with(B_MARK).cast(pl.UInt32))
    return {"modelid": trials.enrol, "segmentid": tests.str.strip_suffix(B_MARK), "side": sides}
