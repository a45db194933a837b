"""Files and arrays in, mono float32 samples within ±1 out."""

from brevox.audio.decode import Source, describe
from brevox.audio.read import Piece, Span, read, read_spans

__all__ = ["Piece", "Source", "Span", "describe", "read", "read_spans"]
