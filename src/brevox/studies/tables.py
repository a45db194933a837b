"""A study's grids of results as tables of a page."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from brevox.metrics import Interval
from brevox.metrics.display import DISPLAYS
from brevox.reports.page import Cell, Table
from brevox.studies.results import Grid, MetricsGrid

Estimate: TypeAlias = Interval | float | None


def grid_table(
    grid: Mapping[str, Mapping[str, Estimate]],
    corner: str,
    caption: str,
    *,
    metric: str = "eer",
    best_of: Literal["row", "column"] = "row",
    changes: Grid | None = None,
) -> Table:
    """The least value of each row or column is bold. Arrows mark the clear `changes`."""
    columns = list(dict.fromkeys(column for row in grid.values() for column in row))

    def cell(row: str, column: str) -> Cell:
        own = grid[row].get(column)
        rivals = grid[row].values() if best_of == "row" else [r.get(column) for r in grid.values()]
        is_best = own is not None and _value(own) == min(_value(r) for r in rivals if r is not None)
        plain = Cell.of(own, DISPLAYS[metric], strong=is_best)
        change = (changes or {}).get(row, {}).get(column)
        return Cell(arrow(change) + plain.text, plain.note, plain.strong)

    return Table(caption, [corner, *columns], [[r, *(cell(r, c) for c in columns)] for r in grid])


def metric_grid(grid: MetricsGrid, metric: str) -> dict[str, dict[str, Estimate]]:
    return {
        name: {column: measured.estimate(metric) for column, measured in row.items()}
        for name, row in grid.items()
    }


def arrow(change: Interval | None) -> str:
    return "" if change is None else "↓ " if change.high < 0 else "↑ " if change.low > 0 else ""


def _value(given: Interval | float) -> float:
    return given.value if isinstance(given, Interval) else given
