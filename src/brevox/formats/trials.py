"""Trial lists and keys: which enrolment meets which test, and whether they share a speaker."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats.lists import TextList, first, read_list
from brevox.formats.text import some


@dataclass(frozen=True, eq=False)
class Trials:
    """Columns of equal length, in the order of the list."""

    enrol: pl.Series
    test: pl.Series
    is_target: Array | None = None

    @classmethod
    def from_ids(
        cls, enrol: ArrayLike, test: ArrayLike, is_target: ArrayLike | None = None
    ) -> Self:
        labels = None if is_target is None else np.asarray(is_target, dtype=bool)
        return cls(_as_series(enrol), _as_series(test), labels)

    def __len__(self) -> int:
        return len(self.enrol)

    def pairs(self) -> pl.DataFrame:
        return pl.DataFrame({"enrol": self.enrol, "test": self.test})

    def name(self, row: int) -> str:
        return f"`{self.enrol[row]} {self.test[row]}`"

    def rows(self, ids: ArrayLike) -> tuple[Array, Array]:
        """The position in `ids` of each trial's enrolment, and of its test."""
        known = _as_series(ids)
        if known.is_duplicated().any():
            repeated = some(known.filter(known.is_duplicated()))
            raise InputError(f"ids must be unique, but these repeat: {repeated}")
        sides = pl.concat([self.enrol, self.test])
        positions = sides.cast(pl.Enum(known), strict=False).to_physical()
        if positions.has_nulls():
            unknown = sides.filter(positions.is_null()).unique(maintain_order=True)
            raise InputError(
                f"the data lack {len(unknown)} of the ids in the trials: {some(unknown.head(4))}\n"
                f"Ids in the data look like {some(known.head(3), 2)}"
            )
        rows = positions.to_numpy().astype(np.intp)
        return rows[: len(self)], rows[len(self) :]


@dataclass(frozen=True)
class Layout:
    """Where a family of keys puts its fields, and the labels that it uses."""

    form: str
    enrol: int
    test: int
    label: int
    labels: Mapping[str, bool]

    def read_labels(self, table: TextList) -> pl.Series:
        """Whether each trial is a target; null where its label is not one of this layout's."""
        column = table.columns[self.label]
        spellings = column.unique()
        meanings = pl.Series([self.labels.get(s.lower()) for s in spellings], dtype=pl.Boolean)
        return meanings.gather(column.cast(pl.Enum(spellings)).to_physical())


SIDE_HEADINGS = (
    r"(enroll?(ment)?|model|ref(erence)?)(id|file|path)?",
    r"(test|probe|seg(ment)?|evaluation)(file)?(id|path)?",
)
_HEADINGS = (*SIDE_HEADINGS, r"label|key|(is)?target(type)?|same")

_DIGITS = {"1": True, "0": False}
_WORDS = {"target": True, "nontarget": False, "non-target": False, "tgt": True, "imp": False}
_TRUTHS = {"true": True, "false": False}

LAYOUTS = (
    Layout("`enrol test target|nontarget`", enrol=0, test=1, label=2, labels=_WORDS),
    Layout("`1|0 enrol test`", enrol=1, test=2, label=0, labels=_DIGITS | _TRUTHS),
    Layout("`enrol test 1|0`", enrol=0, test=1, label=2, labels=_DIGITS | _TRUTHS),
)
_KEY_FORMS = " or ".join(layout.form for layout in LAYOUTS[:2])


def read_trials(path: PathLike) -> Trials:
    """A list of `enrol test`, or a key in one of `LAYOUTS`."""
    table = read_list(path, (2, 3), f"`enrol test`, {_KEY_FORMS}", _HEADINGS)
    trials = Trials(table.columns[0], table.columns[1]) if len(table.columns) == 2 else _key(table)
    check_distinct(trials, table)
    return trials


def read_key(path: PathLike) -> tuple[Trials, Array]:
    """Trials that must have labels, and those labels."""
    trials = read_trials(path)
    if trials.is_target is None:
        raise InputError(f"{path} has no labels; a key has lines of {_KEY_FORMS}")
    return trials, trials.is_target


def check_distinct(trials: Trials, table: TextList) -> None:
    """Refuse a trial that `table`, which `trials` were read from, lists twice."""
    pairs = trials.pairs()
    # Sorted hashes clear the usual list several times as fast as grouping its text.
    if np.diff(np.sort(pairs.hash_rows().to_numpy())).all():
        return
    row = first(~pairs.to_struct().is_first_distinct())
    if row is not None:
        same = (trials.enrol == trials.enrol[row]) & (trials.test == trials.test[row])
        earlier = table.lines.filter(same)[0]
        raise table.error(
            row, f"the trial {trials.name(row)} is already on line {earlier}; list each trial once"
        )


def _key(table: TextList) -> Trials:
    readings = [(layout, layout.read_labels(table)) for layout in LAYOUTS]
    readings.sort(key=lambda reading: reading[1].null_count())
    (layout, labels), (rival, rival_labels) = readings[:2]
    if (row := first(labels.is_null())) is not None:
        label = table.columns[layout.label][row]
        form = _KEY_FORMS if labels.is_null().all() else layout.form
        raise table.error(row, f"{label!r} is not a label; every line must be {form}")
    # Words are never ids by accident, but 0 and 1 can be.
    if not rival_labels.has_nulls() and layout.labels is not _WORDS:
        problem = f"the list reads both as {layout.form} and as {rival.form}"
        raise table.error(0, f"{problem}; write it as {LAYOUTS[0].form}")
    return Trials(table.columns[layout.enrol], table.columns[layout.test], labels.to_numpy())


def _as_series(ids: ArrayLike) -> pl.Series:
    return pl.Series(np.asarray(ids, dtype=str), dtype=pl.String)
