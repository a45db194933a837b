"""Lists of millions of short lines, split into columns of text."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats.text import line_error, read_text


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


def read_list(path: PathLike, widths: Collection[int], form: str) -> TextList:
    """The fields of every line that is not blank. `form` describes a line, for messages."""
    text = read_text(path).replace("\t", " ")
    line = pl.col("text")
    frame = (
        pl.DataFrame({"text": pl.Series([text]).str.split("\n")[0].str.strip_chars()})
        .with_row_index("line", offset=1)
        .filter(line != "")
    )
    if frame.is_empty():
        raise InputError(f"{path} is empty; it needs lines of {form}")
    if frame["text"].str.contains("  ", literal=True).any():
        frame = frame.with_columns(line.str.replace_all(" +", " "))
    fields = frame["text"].str.split(" ")
    found = fields.list.len()
    width = found[0]
    row = first(found != width) if width in widths else 0
    if row is not None:
        problem = f"found {found[row]} fields in {frame['text'][row][:80]!r}"
        raise line_error(path, frame["line"][row], f"{problem}; every line must be {form}")
    return TextList(path, frame["line"], [fields.list.get(k) for k in range(width)])
