"""Lists of millions of short lines, split into columns of text."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats.text import column_name, line_error, read_text

_HEADINGS = (
    re.compile(r"(enroll?(ment)?|model|ref(erence)?)(id|file|path)?|(utt|file|path|id)1"),
    re.compile(r"(test|probe|seg(ment)?|evaluation)(file)?(id|path)?|(utt|file|path|id)2"),
    re.compile(r"label|key|(is)?target(type)?|same|scores?|llr"),
)
"""Names of the enrolment, the test and the label or score, without their punctuation."""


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
    """The fields of each line, but for blank lines, `# comments` and a header.

    A header puts the columns in the order of `_HEADINGS`. `form` describes a line, for messages.
    """
    text = read_text(path).replace('"', "")
    separator = _separator(text)
    text, order = _without_header(text, separator)
    text = text.replace("\t", " ").replace(separator, " ")
    # Tidying costs more than splitting, and lists that programs wrote do not need it.
    whole = pl.Series([text])
    if text.startswith(" ") or whole.str.contains("  |\n |# |\xa0")[0]:
        tidy = whole.str.replace_all("[ \xa0]+", " ")
        text = tidy.str.replace_all(r"(?m)^ ?# .*$|^ ", "")[0]
    frame = _split(text, max(widths) + 1)
    if frame.is_empty():
        raise InputError(f"{path} is empty; it needs lines of {form}")
    found = frame.select(pl.sum_horizontal(pl.exclude("line").is_not_null())).to_series()
    width = len(order) or found[0]
    row = first(found != width) if width in widths else 0
    if row is not None:
        line = frame["line"][row]
        shown = text.split("\n", line)[line - 1].strip()[:80]
        raise line_error(path, line, f"found {shown!r}, but every line must be {form}")
    return TextList(path, frame["line"], [frame[str(k)] for k in order or range(width)])


def _separator(text: str) -> str:
    """Judged by the last line: a header's names may hold spaces, and ids may hold commas."""
    last = text[-4096:].rstrip().rpartition("\n")[2]
    for separator in ";|,":
        if separator in last and all(len(cell.split()) < 2 for cell in last.split(separator)):
            return separator
    return "\t" if "\t" in last else " "


def _without_header(text: str, separator: str) -> tuple[str, list[int]]:
    """`text` with its header blanked, and the header's columns in the order of `_HEADINGS`."""
    for number, line in enumerate(text[:4096].split("\n")):
        cells = (re.sub(r"[\W_]", "", column_name(cell)) for cell in line.split(separator))
        names = [name for name in cells if name]
        order = [k for role in _HEADINGS for k, name in enumerate(names) if role.fullmatch(name)]
        if len(order) == len(names) > 1 and _names_both_sides(names):
            return "\n" * number + text[text.index(line) + len(line) :], order
        if names and not line.startswith("# "):
            break
    return text, []


def _names_both_sides(names: list[str]) -> bool:
    return all(any(role.fullmatch(name) for name in names) for role in _HEADINGS[:2])


def _split(text: str, columns: int) -> pl.DataFrame:
    """The first fields of the lines that have any, null where a field is empty or absent."""
    names = [str(k) for k in range(columns)]
    frame = pl.read_csv(
        # The header fixes the number of columns, whatever the first line holds.
        f"{' '.join(names)}\n{text}".encode(),
        separator=" ",
        quote_char=None,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    return frame.with_row_index("line", offset=1).filter(pl.col("0").is_not_null())
