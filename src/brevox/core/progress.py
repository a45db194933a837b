"""Progress of long loops. The library only reports it; a front end may draw it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

Item = TypeVar("Item")
Tracker: TypeAlias = Callable[[Iterable[Any], str, int], Iterable[Any]]

tracker: ContextVar[Tracker | None] = ContextVar("tracker", default=None)


def track(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    """`items`, shown by the current tracker as they go by."""
    show = tracker.get()
    return items if show is None else show(items, description, total)


@contextmanager
def quiet_stages() -> Iterator[None]:
    """For dozens of trial fits, which would each repeat the same warnings."""
    loggers = [logging.getLogger(f"brevox.{name}") for name in ("backend", "calibration")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
