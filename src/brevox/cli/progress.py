"""Progress on standard error: a bar on a terminal, occasional lines in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

LOG_INTERVAL_SECONDS = 15


def show_progress(items: Iterable[Any], description: str, total: int) -> Iterator[Any]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, description, total=total, console=Console(stderr=True))
        return
    print(description, file=sys.stderr)
    logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - logged > LOG_INTERVAL_SECONDS:
            print(f"{description}: {done} of {total}", file=sys.stderr)
            logged = time.monotonic()
