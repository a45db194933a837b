"""Trial lists and keys: which enrolment meets which test, and whether they share a speaker."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats.enrolments import Enrolments
from brevox.formats.lists import TextList, distinct, first, read_list
from brevox.formats.lookup import Lookup
from brevox.formats.sides import INDEXED, SEXES, SIDE_HEADING, SIDES, with_sides

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Trials:
    """Columns of equal length, in the order of the list."""

    enrol: pl.Series
    test: pl.Series
    is_target: Array | None = None
    has_sides: bool = False
    """Whether each test is one side of a call, named as in `brevox.formats.sides`."""

    @classmethod
    def from_ids(
        cls, enrol: ArrayLike, test: ArrayLike, is_target: ArrayLike | None = None
    ) -> Self:
        labels = None if is_target is None else np.asarray(is_target, dtype=bool)
        return cls(_as_series(enrol), _as_series(test), labels)

    def __len__(self) -> int:
        return len(self.enrol)

    def filter(self, kept: Array) -> Self:
        labels = None if self.is_target is None else self.is_target[kept]
        enrol, test = self.enrol.filter(kept), self.test.filter(kept)
        return replace(self, enrol=enrol, test=test, is_target=labels)

    def pairs(self) -> pl.DataFrame:
        return pl.DataFrame({"enrol": self.enrol, "test": self.test})

    def name(self, row: int) -> str:
        return f"`{self.enrol[row]} {self.test[row]}`"

    def rows(self, ids: ArrayLike, enrolments: Enrolments | None = None) -> tuple[Array, Array]:
        """The position in `ids` of each trial's enrolment, and of its test.

        With `enrolments`, a model's first recording stands for it.
        """
        lookup = Lookup(np.asarray(ids, dtype=str).tolist())
        (models, enrol_at), (tests, test_at) = distinct(self.enrol), distinct(self.test)
        recordings, sizes = lookup.find_models(models, enrolments)
        enrol = np.array([place.row for place in recordings])[np.cumsum(sizes) - sizes]
        test = np.array([place.row for place in lookup.find(tests, has_sides=self.has_sides)])
        return enrol[enrol_at], test[test_at]


@dataclass(frozen=True)
class Layout:
    """Where a family of keys puts its fields, and the labels that it uses."""

    form: str
    enrol: int
    test: int
    label: int
    labels: Mapping[str, bool]


ID_HEADINGS = {
    "enrol": r"(enroll?(ment)?|model|ref(erence)?)(id|file|path)?",
    "test": r"(test|probe|(test)?seg(ment)?|evaluation)(file)?(id|path)?",
    "side": SIDE_HEADING,
}
_HEADINGS = ID_HEADINGS | {"label": r"label|key|(is)?target(type)?|trialtype|same"}
_NIST_KEY_LINE = r"(?i)\S+ \S+ [ab] (target|non-?target|tgt|imp)( |$)"
_SAMPLE_ROWS = 1000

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
    """A list of `enrol test`, a key in one of `LAYOUTS`, or one of NIST's lists with sides."""
    table = read_list(path, (2, 3), f"`enrol test`, {_KEY_FORMS}", _HEADINGS, _NIST_KEY_LINE)
    columns = table.columns
    if table.names or len(columns) == 2:
        trials = named_trials(table)
        if "label" in table.names:
            labels = _read_labels(columns[-1], _WORDS | _DIGITS | _TRUTHS)
            if (row := first(labels.is_null())) is not None:
                problem = f"{columns[-1][row]!r} is not a label; write target or nontarget"
                raise table.error(row, problem)
            trials = replace(trials, is_target=labels.to_numpy())
    elif columns[1][0] in SEXES and ":" in columns[2][0]:
        trials = _nist_index(table)
    elif columns[2][0] in SIDES and columns[0][0].lower() not in _DIGITS | _TRUTHS:
        trials = named_trials(replace(table, names=list(ID_HEADINGS)))
    else:
        trials = _key(table)
    check_distinct(trials, table)
    return trials


def named_trials(table: TextList) -> Trials:
    """From columns in the order of `ID_HEADINGS`."""
    enrol, test = table.columns[:2]
    if "side" not in table.names:
        return Trials(enrol, test)
    sides = table.columns[2]
    is_side = sides.is_in(SIDES)
    if not is_side.any():
        # A column `channel` may as well name a condition, such as `phone`.
        log.warning("%s: %r is not a side, a or b, so its column is ignored", table.path, sides[0])
        return Trials(enrol, test)
    if (row := first(~is_side)) is not None:
        raise table.error(row, f"the side is {sides[row]!r}; write a or b")
    return Trials(enrol, with_sides(test, sides), has_sides=True)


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


def _nist_index(table: TextList) -> Trials:
    models, sexes, entries = table.columns
    # Each segment meets many models, so its entry is parsed once.
    spellings, at = distinct(entries)
    segments, sides = pl.Series(spellings).str.extract_groups(INDEXED).struct.unnest()
    tests = with_sides(segments, sides.fill_null("a")).gather(at)
    if (row := first(tests.is_null() | ~sexes.is_in(SEXES))) is not None:
        raise table.error(row, "every line of this index must be `model m|f segment.sph:A|B`")
    return Trials(models, tests, has_sides=True)


def _read_labels(column: pl.Series, labels: Mapping[str, bool]) -> pl.Series:
    """Whether each trial is a target; null where its label is not one of `labels`."""
    spellings = column.unique()
    meanings = pl.Series([labels.get(s.lower()) for s in spellings], dtype=pl.Boolean)
    return meanings.gather(column.cast(pl.Enum(spellings)).to_physical())


def _key(table: TextList) -> Trials:
    def read(layout: Layout, rows: int | None = None) -> pl.Series:
        return _read_labels(table.columns[layout.label][:rows], layout.labels)

    # Only the layouts that fit the first rows best are tried on them all.
    misfits = [read(layout, _SAMPLE_ROWS).null_count() for layout in LAYOUTS]
    likely = [layout for k, layout in enumerate(LAYOUTS) if misfits[k] == min(misfits)]
    readings = [(layout, read(layout)) for layout in likely]
    readings.sort(key=lambda reading: reading[1].null_count())
    layout, labels = readings[0]
    rival = next((other for other, found in readings[1:] if not found.has_nulls()), None)
    if (row := first(labels.is_null())) is not None:
        label = table.columns[layout.label][row]
        form = _KEY_FORMS if labels.is_null().all() else layout.form
        raise table.error(row, f"{label!r} is not a label; every line must be {form}")
    # Words are never ids by accident, but 0 and 1 can be.
    if rival and layout.labels is not _WORDS:
        problem = f"the list reads both as {layout.form} and as {rival.form}"
        raise table.error(0, f"{problem}; write it as {LAYOUTS[0].form}")
    return Trials(table.columns[layout.enrol], table.columns[layout.test], labels.to_numpy())


def _as_series(ids: ArrayLike) -> pl.Series:
    return pl.Series(np.asarray(ids, dtype=str), dtype=pl.String)
