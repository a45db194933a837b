"""NIST's lists name one side of a two-channel call. Side A keeps the id; side B adds `:b`."""

import re

import polars as pl

B_MARK = ":b"
SIDES = ("a", "b", "A", "B")
SIDE_HEADING = r"(seg(ment)?)?(side|channel)"
SEXES = ("m", "f", "M", "F", "male", "female")
INDEXED = r"^(?:.*/)?([^/]+?)(?:\.sph)?:([abAB])$"
"""`folder/segment.sph:A` in the indexes of SRE08 and SRE10, whose keys say just `segment`."""


def with_sides(segments: pl.Series, sides: pl.Series) -> pl.Series:
    is_b = sides.is_in(["b", "B"])
    return (segments + B_MARK).zip_with(is_b, segments) if is_b.any() else segments


def with_side(segment: str, side: str) -> str:
    return segment + B_MARK if side.lower() == "b" else segment


def from_index(entry: str) -> str | None:
    return with_side(*found.groups()) if (found := re.match(INDEXED, entry)) else None


def split_side(name: str) -> tuple[str, int]:
    """The segment, and its channel counted from 0."""
    return name.removesuffix(B_MARK), int(name.endswith(B_MARK))
