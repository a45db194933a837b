"""Progress of long loops. The library only reports it; a front end may draw it."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

Item = TypeVar("Item")
Tracker: TypeAlias = Callable[[Iterable[Any], str, int], Iterable[Any]]

tracker: ContextVar[Tracker | None] = ContextVar("tracker", default=None)


def track(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    """`items`, shown by the current tracker as they go by."""
    show = tracker.get()
    return items if show is None else show(items, description, total)
