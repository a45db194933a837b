"""Lists of millions of short lines, split into columns of text."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats.text import SEPARATORS, line_error, read_text

_PREAMBLE = re.compile(r"(?:\s*\n|# .*\n|sep=.\n)*")
"""Blank lines, comments, and the hint that Excel reads."""
_LONGEST_LINE = 4096
_UNTIDY = ("  ", "\n ", "# ", "\t", "\xa0", '"')


@dataclass(frozen=True)
class TextList:
    path: PathLike
    lines: pl.Series
    """The line number of each row."""
    columns: list[pl.Series]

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


@dataclass(frozen=True)
class _Shape:
    separator: str
    columns: int
    """How many fields a line may have."""
    named: Sequence[int] = ()
    """Where the header puts the wanted fields, if there is one."""


def read_list(
    path: PathLike, widths: Collection[int], form: str, headings: Sequence[str] = ()
) -> TextList:
    """The fields of every line that is not blank or a `# comment`.

    `widths` are the numbers of fields allowed, and `form` describes a line for messages. If a
    header has names that match the patterns `headings`, it chooses and orders the columns.
    """
    text = read_text(path)
    start = preamble.end() if (preamble := _PREAMBLE.match(text)) else 0
    top = text[start : start + _LONGEST_LINE].partition("\n")[0]
    if shape := _shape_of_header(top, headings):
        start += len(top)
    else:
        shape = _Shape(_separator(text), max(widths))
    try:
        frame = _split("\n" * text.count("\n", 0, start) + text[start:], shape)
    except pl.exceptions.ComputeError as error:
        raise InputError(f"{path} has a stray quote; every line must be {form}") from error
    if frame.is_empty():
        raise InputError(f"{path} is empty; it needs lines of {form}")

    lines, *fields = frame.get_columns()
    wanted = shape.named or [k for k in range(shape.columns) if fields[k][0] is not None]
    surplus = fields[shape.columns if shape.named else len(wanted) :]
    faults = [fields[k].is_null() for k in wanted] + [field.is_not_null() for field in surplus]
    if shape.separator != " ":
        faults += [fields[k].str.contains(r"\s") for k in wanted]
    row = first(pl.select(pl.any_horizontal(faults)).to_series()) if len(wanted) in widths else 0
    if row is not None:
        shown = text.split("\n", lines[row])[lines[row] - 1].strip()[:80]
        problem = f"found {shown!r}, but every line must be {form}, with one word in each field"
        raise line_error(path, lines[row], problem)
    return TextList(path, lines, [fields[k] for k in wanted])


def _shape_of_header(line: str, headings: Sequence[str]) -> _Shape | None:
    """A header has at least the first two `headings`, in any case and punctuation."""
    for separator in SEPARATORS + " ":
        cells = line.split() if separator == " " else line.split(separator)
        names = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
        found = [
            next((k for k, name in enumerate(names) if re.fullmatch(heading, name)), None)
            for heading in headings
        ]
        if found and None not in found[:2]:
            return _Shape(separator, len(names), [k for k in found if k is not None])
    return None


def _separator(text: str) -> str:
    """Whitespace, unless a mark cuts the last line into single words: ids may hold commas."""
    last = text[-_LONGEST_LINE:].rstrip().rpartition("\n")[2]
    for mark in ";|,":
        if mark in last and all(len(cell.split()) < 2 for cell in last.split(mark)):
            return mark
    return " "


def _split(text: str, shape: _Shape) -> pl.DataFrame:
    """Line numbers, the fields (null where empty), and one more column to show any surplus."""
    spaced = shape.separator == " "
    # Tidying costs more than splitting, and lists that programs wrote do not need it.
    whole = pl.Series([text])
    if text.startswith(" ") or whole.str.contains("|".join(_UNTIDY))[0]:
        if spaced:
            whole = whole.str.replace_all('"', "").str.replace_all("[ \t\xa0]+", " ")
        text = whole.str.replace_all(r"(?m)^ *(# .*)?", "")[0]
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
