"""A plot in the house style, as SVG whose text is still text."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

_COLUMN_INCHES = (3.4, 3.1)
"""One column of a two-column paper."""
_PAGE_INCHES = (7.0, 3.1)
_MARGIN_INCHES = (0.58, 0.42, 0.1, 0.42)
"""Left, bottom, right and top."""

_STYLE = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8.5,
    "legend.fontsize": 8,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.3,
    "text.parse_math": False,
    "svg.fonttype": "none",
    # A fixed salt makes the same plot the same bytes.
    "svg.hashsalt": "brevox",
}


@dataclass(frozen=True)
class Figure:
    svg: str
    """Trusted markup: it goes into the page unescaped."""
    caption: str
    wide: bool = False

    @classmethod
    def draw(cls, plot: Callable[[Axes], object], caption: str, *, wide: bool = False) -> Self:
        """Call `plot` on fresh axes, half a page wide unless `wide`."""
        stream = io.StringIO()
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            # The browser draws the text, with fonts that matplotlib may lack.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            size = _PAGE_INCHES if wide else _COLUMN_INCHES
            figure = matplotlib.figure.Figure(size)
            # Fixed margins keep neighbours level. The top one holds a legend of two rows.
            left, bottom, right, top = np.divide(_MARGIN_INCHES, size * 2)
            plot(figure.add_axes((left, bottom, 1 - left - right, 1 - bottom - top)))
            # A larger legend or label grows the picture instead of being cut off.
            box = Bbox.union([figure.bbox_inches, figure.get_tightbbox()])
            unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            figure.savefig(stream, format="svg", bbox_inches=box, metadata=unsigned)
        document = stream.getvalue()
        return cls(document[document.index("<svg") :], caption, wide)

    def inline(self, prefix: str) -> str:
        """The SVG with `prefix` on its ids, which all the figures of a page share."""

        def rename(tag: re.Match[str]) -> str:
            return re.sub(r'(\bid="|href="#|url\(#)', rf"\g<1>{prefix}", tag[0])

        return re.sub(r"<[^>]+>", rename, self.svg)
