"""How far a file may unfold in memory, so that a small one cannot exhaust it."""

from collections.abc import Sequence

import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import InputError

FREE_BYTES = 256 << 20
MOST_GROWTH = 20


def check_growth(needed: int, stored: int, what: str, remedy: str) -> None:
    """Refuse to make `needed` bytes of only `stored` bytes."""
    if needed > max(FREE_BYTES, MOST_GROWTH * stored):
        raise InputError(
            f"{what} would take {needed >> 20:,} MB, over {MOST_GROWTH} times the size "
            f"of the source; {remedy}"
        )


def as_column(values: Sequence[object], source: object) -> Array:
    """NumPy pads all texts to the longest, at four bytes a character."""
    if values and isinstance(values[0], str):
        lengths = [4 * len(str(value)) for value in values]
        what = f"the names in {source}"
        check_growth(max(lengths) * len(values), sum(lengths), what, "shorten the longest")
    return np.array(values)
