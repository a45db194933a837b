"""One HTML file that fetches nothing. All text is escaped, so it may come from users."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata, resources
from typing import Self, TypeAlias

import jinja2

from brevox.core.files import PathLike, write_atomically
from brevox.metrics import Interval
from brevox.metrics.display import Display
from brevox.reports.figure import Figure


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""
    """Small print under the text, such as an interval."""
    strong: bool = False

    @classmethod
    def of(cls, value: Interval | float | None, display: Display, *, strong: bool = False) -> Self:
        def number(value: float | None) -> str:
            return display.format(value).replace("-", "−")

        if isinstance(value, Interval):
            return cls(number(value.value), f"[{number(value.low)}, {number(value.high)}]", strong)
        return cls(number(value), strong=strong)


@dataclass(frozen=True)
class Table:
    """The first cell of each row is its heading."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]


@dataclass(frozen=True)
class Facts:
    """Names and values, such as the inputs of a run."""

    entries: Mapping[str, str]


@dataclass(frozen=True)
class Notice:
    """A paragraph that the reader must not miss."""

    text: str


Block: TypeAlias = str | Notice | Facts | Table | Figure
"""A plain string is a paragraph. Narrow figures sit two to a row."""


@dataclass(frozen=True)
class Section:
    title: str
    """May be empty, for what opens the page."""
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section]

    def html(self) -> str:
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters["kind"] = lambda block: type(block).__name__
        source = resources.files("brevox.reports").joinpath("page.html").read_text("utf-8")
        return environment.from_string(source).render(page=self, version=metadata.version("brevox"))

    def write(self, path: PathLike) -> None:
        with write_atomically(path) as stream:
            stream.write(self.html().encode(errors="replace"))
