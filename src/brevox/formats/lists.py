"""Lists of millions of short lines, split into columns of text."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats.text import SEPARATORS, line_error, read_text

_PREAMBLE = re.compile(r"(?:\s*\n|# .*\n|sep=.\n)*")
"""Blank lines, comments, and the hint that Excel reads."""
_LONGEST_LINE = 4096
_UNTIDY = ' \t\xa0"#'


@dataclass(frozen=True)
class TextList:
    path: PathLike
    lines: pl.Series
    """The line number of each row."""
    columns: list[pl.Series]
    names: Sequence[str] = ()
    """Of the columns, if a header or the form of a line told them."""

    def error(self, row: int, problem: str) -> InputError:
        return line_error(self.path, self.lines[row], problem)

    def numbers(self, column: int, name: str) -> pl.Series:
        """A column as finite floats."""
        values = self.columns[column].cast(pl.Float64, strict=False)
        if (row := first(~values.is_finite().fill_null(False))) is not None:
            text = self.columns[column][row]
            raise self.error(row, f"the {name} is {text!r}; write a finite number, such as 1.25")
        return values


def first(mask: pl.Series) -> int | None:
    """The position of the first true value."""
    return mask.arg_max() if mask.any() else None


def distinct(column: pl.Series) -> tuple[list[str], Array]:
    """The values in the order they first appear, and each row's position among them."""
    values = column.unique(maintain_order=True)
    return values.to_list(), column.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.intp)


def heading_name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).lower()


def separator_of(text: str) -> str:
    """Whitespace, unless a mark cuts the last line into single words: ids may hold commas."""
    last = text[-_LONGEST_LINE:].rstrip().rpartition("\n")[2]
    for mark in ";|,":
        if mark in last and all(len(cell.split()) < 2 for cell in last.split(mark)):
            return mark
    return " "


@dataclass(frozen=True)
class _Shape:
    separator: str
    columns: int
    """How many fields a line may have."""
    named: Mapping[str, int] = field(default_factory=dict)
    """Where the wanted fields are, if a header or the form of a line tells."""

    def cells(self, line: str) -> list[str]:
        return line.split(None if self.separator == " " else self.separator)


def read_list(
    path: PathLike, widths: Collection[int], form: str, headings: Mapping[str, str], full_line: str
) -> TextList:
    """The fields of every line that is not blank or a `# comment`.

    `widths` are the numbers of fields allowed, and `form` describes a line for messages. If a
    header has names that match the patterns in `headings`, it chooses and orders the columns.
    A line that matches `full_line`, once spaced, starts with all those fields in order.
    """
    text = read_text(path)
    start = preamble.end() if (preamble := _PREAMBLE.match(text)) else 0
    top, _, below = text[start : start + 2 * _LONGEST_LINE].partition("\n")
    if shape := _shape_of_header(top, headings):
        start, top = start + len(top) + 1, below.partition("\n")[0]
    else:
        shape = _Shape(separator_of(text), max(widths))
    cells = [cell.strip(' "') for cell in shape.cells(top)]
    in_order = {name: k for k, name in enumerate(headings)}
    if shape.named.items() <= in_order.items() and re.match(full_line, " ".join(cells)):
        shape = replace(shape, columns=max(len(cells), shape.columns), named=in_order)

    skipped = text.count("\n", 0, start)
    columns = _split_tidy(text, skipped, shape, len(cells))
    if columns and shape.named:
        columns = [columns[k] for k in shape.named.values()]
    if columns and (shape.named or len(columns) in widths):
        lines = pl.int_range(skipped + 1, skipped + 1 + len(columns[0]), eager=True)
        return TextList(path, lines, columns, list(shape.named))
    try:
        frame = _split("\n" * skipped + text[start:], shape)
    except pl.exceptions.ComputeError as error:
        raise InputError(f"{path} has a stray quote; every line must be {form}") from error
    if frame.is_empty():
        raise InputError(f"{path} is empty; it needs lines of {form}")

    lines, *fields = frame.get_columns()
    filled = [k for k in range(shape.columns) if fields[k][0] is not None]
    wanted = list(shape.named.values()) or filled
    surplus = fields[shape.columns if shape.named else len(wanted) :]
    faults = [fields[k].is_null() for k in wanted] + [field.is_not_null() for field in surplus]
    if shape.separator != " ":
        faults += [fields[k].str.contains(r"\s") for k in wanted]
    fits = shape.named or len(wanted) in widths
    if (row := first(pl.select(pl.any_horizontal(faults)).to_series()) if fits else 0) is not None:
        shown = text.split("\n", lines[row])[lines[row] - 1].strip()[:80]
        problem = f"found {shown!r}, but every line must be {form}, with one word in each field"
        raise line_error(path, lines[row], problem)
    return TextList(path, lines, [fields[k] for k in wanted], list(shape.named))


def _shape_of_header(line: str, headings: Mapping[str, str]) -> _Shape | None:
    """A header has at least the first two `headings`, in any case and punctuation."""
    for separator in SEPARATORS + " ":
        names = [heading_name(cell) for cell in _Shape(separator, 0).cells(line)]
        found = {}
        for heading, pattern in headings.items():
            if places := [k for k, name in enumerate(names) if re.fullmatch(pattern, name)]:
                found[heading] = places[0]
        if list(found)[:2] == list(headings)[:2]:
            return _Shape(separator, len(names), found)
    return None


def _split_tidy(text: str, skipped: int, shape: _Shape, width: int) -> list[pl.Series]:
    """The columns of a list as programs write it, with `width` words on every line; else none.

    This is twice as fast as `_split`, which reads the others and lets faults be named.
    """
    separator = "\t" if shape.separator == " " and "\t" in text else shape.separator
    fits_header = width == shape.columns or not shape.named
    if not (width and fits_header) or any(m in text for m in _UNTIDY if m != separator):
        return []
    try:
        frame = pl.read_csv(
            text.encode(),
            has_header=False,
            skip_lines=skipped,
            separator=separator,
            quote_char=None,
            schema={str(k): pl.String for k in range(width)},
        )
    except pl.exceptions.PolarsError:
        return []
    columns = frame.get_columns()
    return [] if frame.is_empty() or any(column.has_nulls() for column in columns) else columns


def _split(text: str, shape: _Shape) -> pl.DataFrame:
    """Line numbers, the fields (null where empty), and one more column to show any surplus."""
    spaced = shape.separator == " "
    whole = pl.Series([text])
    if spaced:
        whole = whole.str.replace_all('"', "").str.replace_all("[ \t\xa0]{2,}|[\t\xa0]", " ")
    text = whole.str.replace_all(r"(?m)^ *# .*|^ +", "")[0]
    names = [str(k) for k in range(shape.columns + 1)]
    frame = pl.read_csv(
        # A header of our own fixes the number of columns, whatever the first line holds.
        f"{shape.separator.join(names)}\n{text}".encode(),
        separator=shape.separator,
        quote_char=None if spaced else '"',
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    if not spaced:
        frame = frame.select(pl.all().str.strip_chars().str.strip_chars('"').replace("", None))
    numbered = frame.with_row_index("line", offset=1)
    return numbered.filter(pl.any_horizontal(pl.col(names).is_not_null()))
