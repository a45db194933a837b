"""Lists of millions of short lines, split into columns of text a block at a time."""

import logging
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import polars as pl

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats.text import SEPARATORS, content_lines, line_error, read_blocks

log = logging.getLogger(__name__)

_PREAMBLE = re.compile(r"(?:\s*\n|# .*\n|sep=.\n)*+")
"""Blank lines, comments, and the hint that Excel reads."""
_LONGEST_LINE = 4096
_UNTIDY = ' \t\xa0"#'
_FEW_COLUMNS = 8
_MOST_TITLE_LINES = 10


@dataclass(frozen=True)
class TextList:
    """Some successive rows of a list."""

    path: PathLike
    lines: range | Array
    """The line number of each row."""
    columns: list[pl.Series]
    names: Sequence[str] = ()
    """Of the columns, if a header or the form of a line told them."""

    def error(self, row: int, problem: str) -> InputError:
        return line_error(self.path, self.lines[row], problem)

    def has_decimal_commas(self, column: int) -> bool:
        """Whether no number has a point, and some comma cannot mark thousands."""
        texts = self.columns[column].str
        is_decimal = texts.contains(r",(\d{0,2}|\d{4,})([eE]|$)|^\D?0,")
        return is_decimal.any() and not texts.contains(".", literal=True).any()

    def numbers(self, column: int, name: str, *, decimal_commas: bool = False) -> pl.Series:
        """A column as finite floats."""
        texts = self.columns[column]
        values = texts.cast(pl.Float64, strict=False)
        if values.has_nulls():
            spellings = {"−": "-"} | ({",": "."} if decimal_commas else {})
            values = texts.str.replace_many(spellings).cast(pl.Float64, strict=False)
        if (row := first(~values.is_finite().fill_null(False))) is not None:
            text = self.columns[column][row]
            raise self.error(row, f"the {name} is {text!r}; write a finite number, such as 1.25")
        return values


def first(mask: pl.Series) -> int | None:
    """The position of the first true value."""
    return mask.arg_max() if mask.any() else None


def heading_name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).lower()


def separator_of(text: str) -> str:
    """Whitespace, unless a mark cuts the last line into single words: ids may hold commas."""
    last = text[-_LONGEST_LINE:].rstrip().rpartition("\n")[2]
    for mark in ";|,":
        if mark in last and all(len(cell.split()) < 2 for cell in last.split(mark)):
            return mark
    return " "


def title_lines(path: PathLike, text: str, is_header: Callable[[str], bool]) -> int:
    """How many lines stand above a spreadsheet's header. None of them can be a row."""
    lines = text[:_LONGEST_LINE].split("\n")[: _MOST_TITLE_LINES + 1]
    count = next((k for k, line in enumerate(lines) if is_header(line)), 0)
    separator = max(SEPARATORS, key=lines[count].count)
    if not count or separator not in lines[count]:
        return 0
    if any(
        _could_be_row(line.split(separator), lines[count].split(separator))
        for line in lines[:count]
    ):
        return 0
    if titles := [line for _, line in content_lines("\n".join(lines[:count]))]:
        log.warning("%s: skipping what is above the header, from %r on", path, titles[0][:80])
    return count


def _could_be_row(cells: list[str], headings: list[str]) -> bool:
    filled, headed = (sum(bool(cell.strip()) for cell in row) for row in (cells, headings))
    return filled >= min(headed, 3) or (filled == 2 and len(cells) == 2)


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
) -> Iterator[TextList]:
    """The fields of every line that is not blank or a `# comment`. No block is empty.

    `widths` are the numbers of fields allowed, and `form` describes a line for messages. If a
    header has names that match the patterns in `headings`, it chooses and orders the columns.
    A line that matches `full_line`, once spaced, starts with all those fields in order.
    """
    texts, line, text = read_blocks(path), 1, ""
    for whole in texts:
        start = preamble.end() if (preamble := _PREAMBLE.match(whole)) else 0
        line += whole.count("\n", 0, start)
        if text := whole[start:]:
            break
    titles = title_lines(path, text, lambda top: _shape_of_header(top, headings) is not None)
    line, text = line + titles, text.split("\n", titles)[-1]
    if shape := _shape_of_header(_top(text), headings):
        line, text = line + 1, text.partition("\n")[2]
    else:
        shape = _Shape(separator_of(text), max(widths))
    cells = [cell.strip(' "') for cell in shape.cells(_top(text))]
    in_order = {name: k for k, name in enumerate(headings)}
    if shape.named.items() <= in_order.items() and re.match(full_line, " ".join(cells)):
        shape = replace(shape, columns=max(len(cells), shape.columns), named=in_order)

    splitter, is_empty = _Splitter(path, form, widths, shape, line), True
    for block in filter(None, map(splitter.split, chain([text], texts))):
        is_empty = False
        yield block
    if is_empty:
        raise InputError(f"{path} is empty; it needs lines of {form}")


@dataclass
class _Splitter:
    path: PathLike
    form: str
    widths: Collection[int]
    shape: _Shape
    line: int
    """The number of the next block's first line."""
    filled: Sequence[int] = ()
    """Without a header, the fields of the first row, which every other must have too."""

    def split(self, text: str) -> TextList | None:
        if block := self._tidy(text):
            self.line += len(block.lines)
        else:
            block = self._untidy(text)
            self.line += text.count("\n")
        return block

    def _tidy(self, text: str) -> TextList | None:
        shape, width = self.shape, len(self.shape.cells(_top(text)))
        wanted = list(shape.named.values()) or list(range(width))
        if shape.named:
            fits = width == shape.columns
        else:
            fits = width in self.widths and wanted == (self.filled or wanted)
        if not (fits and (columns := _split_tidy(text, shape.separator, width))):
            return None
        self.filled, lines = wanted, range(self.line, self.line + len(columns[0]))
        return TextList(self.path, lines, [columns[k] for k in wanted], list(shape.named))

    def _untidy(self, text: str) -> TextList | None:
        shape = self.shape
        try:
            places, fields = _split(text, shape)
        except pl.exceptions.PolarsError as error:
            problem = f"has a stray quote; every line must be {self.form}"
            raise InputError(f"{self.path} {problem}") from error
        if not len(places):
            return None
        self.filled = self.filled or [k for k in fields if fields[k][0] is not None]
        wanted = list(shape.named.values()) or self.filled
        faults = [fields[k].is_null() if k in wanted else fields[k].is_not_null() for k in fields]
        faults += [fields[k].str.contains(r"\s") for k in wanted if shape.separator != " "]
        fits = shape.named or (len(wanted) in self.widths and wanted[-1] < len(wanted))
        row = first(pl.select(pl.any_horizontal(faults)).to_series()) if fits else 0
        lines = places + self.line
        if row is not None:
            shown = text.split("\n", places[row] + 1)[places[row]].strip()[:80]
            problem = f"every line must be {self.form}, with one word in each field"
            raise line_error(self.path, lines[row], f"found {shown!r}, but {problem}")
        run = range(lines[0], lines[-1] + 1)
        columns = [fields[k] for k in wanted]
        return TextList(
            self.path, run if len(run) == len(lines) else lines, columns, list(shape.named)
        )


def _top(text: str) -> str:
    return text[:_LONGEST_LINE].partition("\n")[0]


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


def _split_tidy(text: str, separator: str, width: int) -> list[pl.Series]:
    """The columns of a list as programs write it, with `width` words on every line; else none.

    This is twice as fast as `_split`, which reads the others and lets faults be named.
    """
    separator = "\t" if separator == " " and "\t" in text else separator
    if any(mark in text for mark in _UNTIDY if mark != separator):
        return []
    # Short lines under many headings would be padded without bound.
    if width > _FEW_COLUMNS and width * text.count("\n") > len(text):
        return []
    try:
        # Below a line of our own, no text is taken for the start of a compressed file.
        frame = pl.read_csv(
            f"\n{text}".encode(),
            has_header=False,
            skip_lines=1,
            separator=separator,
            quote_char=None,
            schema={str(k): pl.String for k in range(width)},
        )
    except pl.exceptions.PolarsError:
        return []
    columns = frame.get_columns()
    return [] if frame.is_empty() or any(column.has_nulls() for column in columns) else columns


def _split(text: str, shape: _Shape) -> tuple[Array, dict[int, pl.Series]]:
    """Each row's line from 0, and its fields, null where empty. One more shows any surplus."""
    spaced = shape.separator == " "
    whole = pl.Series([text])
    if spaced:
        whole = whole.str.replace_all('"', "").str.replace_all("[ \t\xa0]{2,}|[\t\xa0]", " ")
    text = whole.str.replace_all(r"(?m)^ *# .*|^ +", "")[0]
    names = [str(k) for k in range(shape.columns + 1)]
    kept = sorted({*(shape.named.values() or range(shape.columns)), shape.columns})
    frame = pl.read_csv(
        # A header of our own fixes the number of columns, whatever the first line holds.
        f"{shape.separator.join(names)}\n{text}".encode(),
        columns=[names[k] for k in kept],
        separator=shape.separator,
        quote_char=None if spaced else '"',
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    if not spaced:
        frame = frame.select(pl.all().str.strip_chars().str.strip_chars('"').replace("", None))
    is_row = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    rows = frame.filter(is_row)
    return np.flatnonzero(is_row.to_numpy()), {k: rows[names[k]] for k in kept}
