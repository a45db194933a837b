"""Trial lists and keys: which enrolment meets which test, and whether they share a speaker."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats.enrolments import Enrolments
from brevox.formats.ids import codes, distinct, id_type, repeated_pair
from brevox.formats.lists import TextList, first, read_list
from brevox.formats.lookup import Lookup
from brevox.formats.sides import INDEXED, SEXES, SIDE_HEADING, SIDES, with_sides
from brevox.formats.text import line_error
from brevox.metrics.scored import as_labels

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Trials:
    """Columns of equal length, in the order of the list. Ids are as in `brevox.formats.ids`."""

    enrol: pl.Series
    test: pl.Series
    is_target: Array | None = None
    has_sides: bool = False
    """Whether each test is one side of a call, named as in `brevox.formats.sides`."""

    @classmethod
    def from_ids(
        cls, enrol: ArrayLike, test: ArrayLike, is_target: ArrayLike | None = None
    ) -> Self:
        labels = None if is_target is None else as_labels(is_target)
        return cls(_as_series(enrol), _as_series(test), labels)

    def __len__(self) -> int:
        return len(self.enrol)

    def __getitem__(self, rows: slice) -> Self:
        labels = None if self.is_target is None else self.is_target[rows]
        return replace(self, enrol=self.enrol[rows], test=self.test[rows], is_target=labels)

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
        recordings, starts, models, tests = self._find(ids, enrolments)
        return recordings[starts][models], tests

    def seconds(
        self, ids: ArrayLike, seconds: Array, enrolments: Enrolments | None = None
    ) -> tuple[Array, Array]:
        """Of each trial's enrolment and test, from those of `ids`. A model's recordings add up."""
        recordings, starts, models, tests = self._find(ids, enrolments)
        return np.add.reduceat(seconds[recordings], starts)[models], seconds[tests]

    def _find(self, ids: ArrayLike, enrolments: Enrolments | None) -> tuple[Array, ...]:
        """The rows of all models' recordings, where each model's start, and each trial's model
        and test row."""
        lookup = Lookup(np.asarray(ids, dtype=str).tolist())
        (models, enrol_at), (tests, test_at) = distinct(self.enrol), distinct(self.test)
        recordings, sizes = lookup.find_models(models, enrolments)
        enrol = np.array([place.row for place in recordings])
        test = np.array([place.row for place in lookup.find(tests, has_sides=self.has_sides)])
        starts = np.cumsum(sizes) - sizes
        return enrol, starts, enrol_at[codes(self.enrol)], test[test_at][codes(self.test)]


class Gathering:
    """The trials of a file, as its blocks are read."""

    def __init__(self, path: PathLike) -> None:
        self._path, self._types = path, (id_type(), id_type())
        self._parts: list[Trials] = []
        self._lines: list[range | Array] = []

    def add(self, block: TextList, trials: Trials) -> None:
        enrol, test = map(pl.Series.cast, (trials.enrol, trials.test), self._types)
        self._parts.append(replace(trials, enrol=enrol, test=test))
        self._lines.append(block.lines)

    def trials(self) -> Trials:
        """Refuses a trial that is listed twice."""
        parts = self._parts
        labels = [part.is_target for part in parts if part.is_target is not None]
        trials = Trials(
            pl.concat([part.enrol for part in parts], rechunk=False),
            pl.concat([part.test for part in parts], rechunk=False),
            np.concatenate(labels) if labels else None,
            parts[0].has_sides,
        )
        if rows := repeated_pair(trials.enrol, trials.test):
            earlier, later = map(self._line, rows)
            problem = f"the trial {trials.name(rows[0])} is already on line {earlier}"
            raise line_error(self._path, later, f"{problem}; list each trial once")
        return trials

    def _line(self, row: int) -> int:
        for lines in self._lines:
            if row < len(lines):
                break
            row -= len(lines)
        return int(lines[row])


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
    form, gathering, read = f"`enrol test`, {_KEY_FORMS}", Gathering(path), None
    for block in read_list(path, (2, 3), form, _HEADINGS, _NIST_KEY_LINE):
        read = read or _reader(block)
        gathering.add(block, read(block))
    return gathering.trials()


def _reader(start: TextList) -> Callable[[TextList], Trials]:
    """The first block tells the family of the whole list."""
    columns = start.columns
    if start.names or len(columns) == 2:
        return partial(named_trials, has_sides=names_sides(start))
    if columns[1][0] in SEXES and ":" in columns[2][0]:
        return _nist_index
    if columns[2][0] in SIDES and columns[0][0].lower() not in _DIGITS | _TRUTHS:
        return partial(named_trials, has_sides=True)
    return partial(_key, _layout_of(start))


def names_sides(start: TextList) -> bool:
    if "side" not in start.names:
        return False
    sides = start.columns[2]
    if not (has_sides := sides.is_in(SIDES).any()):
        # A column `channel` may as well name a condition, such as `phone`.
        log.warning("%s: %r is not a side, a or b, so its column is ignored", start.path, sides[0])
    return has_sides


def named_trials(table: TextList, *, has_sides: bool) -> Trials:
    """From columns in the order of `ID_HEADINGS`, and perhaps a last one of labels."""
    (enrol, test), is_target = table.columns[:2], None
    if has_sides:
        sides = table.columns[2]
        if (row := first(~sides.is_in(SIDES))) is not None:
            raise table.error(row, f"the side is {sides[row]!r}; write a or b")
        test = with_sides(test, sides)
    if "label" in table.names:
        labels = _read_labels(table.columns[-1], _WORDS | _DIGITS | _TRUTHS)
        if (row := first(labels.is_null())) is not None:
            problem = f"{table.columns[-1][row]!r} is not a label; write target or nontarget"
            raise table.error(row, problem)
        is_target = labels.to_numpy()
    return Trials(enrol, test, is_target, has_sides)


def read_key(path: PathLike) -> tuple[Trials, Array]:
    """Trials that must have labels, and those labels."""
    trials = read_trials(path)
    if trials.is_target is None:
        raise InputError(f"{path} has no labels; a key has lines of {_KEY_FORMS}")
    return trials, trials.is_target


def _nist_index(table: TextList) -> Trials:
    models, sexes, entries = table.columns
    # Each segment meets many models, so its entry is parsed once.
    spellings = entries.unique()
    segments, sides = spellings.str.extract_groups(INDEXED).struct.unnest()
    tests = with_sides(segments, sides.fill_null("a")).gather(_among(entries, spellings))
    if (row := first(tests.is_null() | ~sexes.is_in(SEXES))) is not None:
        raise table.error(row, "every line of this index must be `model m|f segment.sph:A|B`")
    return Trials(models, tests, has_sides=True)


def _read_labels(column: pl.Series, labels: Mapping[str, bool]) -> pl.Series:
    """Whether each trial is a target; null where its label is not one of `labels`."""
    spellings = column.unique()
    meanings = pl.Series([labels.get(s.lower()) for s in spellings], dtype=pl.Boolean)
    return meanings.gather(_among(column, spellings))


def _among(column: pl.Series, spellings: pl.Series) -> pl.Series:
    return column.cast(pl.Enum(spellings)).to_physical()


def _layout_of(start: TextList) -> Layout:
    def misfits(layout: Layout, rows: int | None = None) -> int:
        return _read_labels(start.columns[layout.label][:rows], layout.labels).null_count()

    # Only the layouts that fit the first rows best are tried on them all.
    early = [misfits(layout, _SAMPLE_ROWS) for layout in LAYOUTS]
    if min(early) == min(len(start.lines), _SAMPLE_ROWS):
        label = start.columns[LAYOUTS[0].label][0]
        raise start.error(0, f"{label!r} is not a label; every line must be {_KEY_FORMS}")
    best, *others = sorted(
        (x for k, x in enumerate(LAYOUTS) if early[k] == min(early)), key=misfits
    )
    # Words are never ids by accident, but 0 and 1 can be.
    if others and best.labels is not _WORDS and not misfits(others[0]):
        problem = f"the list reads both as {best.form} and as {others[0].form}"
        raise start.error(0, f"{problem}; write it as {LAYOUTS[0].form}")
    return best


def _key(layout: Layout, table: TextList) -> Trials:
    labels = _read_labels(table.columns[layout.label], layout.labels)
    if (row := first(labels.is_null())) is not None:
        label = table.columns[layout.label][row]
        raise table.error(row, f"{label!r} is not a label; every line must be {layout.form}")
    return Trials(table.columns[layout.enrol], table.columns[layout.test], labels.to_numpy())


def _as_series(ids: ArrayLike) -> pl.Series:
    return pl.Series(np.asarray(ids, dtype=str), dtype=pl.String).cast(id_type())
