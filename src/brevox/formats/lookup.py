"""Finding the items of DATA that a list names, however the list's family shortens their ids."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from brevox.audio.headers import AUDIO_SUFFIXES
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.segment import Segment
from brevox.formats.enrolments import Enrolments
from brevox.formats.sides import split_side
from brevox.formats.text import as_seen, some

_SIDE_SUFFIX = re.compile(r"(.+)(?:[-_:]([abAB])|:([01]))")


class Place(NamedTuple):
    row: int
    channel: int | None = None
    """To read in place of the mix, where the list names a side and the data do not."""


class Lookup:
    def __init__(self, ids: Sequence[str], channels: Sequence[int | None] | None = None) -> None:
        """`channels` are those of segments of audio, in which a side can still be chosen."""
        self._ids, self._channels = ids, channels
        self._rows = {name: row for row, name in enumerate(self._ids)}
        if len(self._rows) < len(self._ids):
            repeated = (name for row, name in enumerate(self._ids) if self._rows[name] != row)
            raise InputError(f"ids must be unique, but these repeat: {some(repeated)}")

    @classmethod
    def of(cls, items: Sequence[Segment] | Embeddings) -> Self:
        if isinstance(items, Embeddings):
            return cls(items.ids.astype(str).tolist())
        return cls([segment.id for segment in items], [segment.channel for segment in items])

    def find_models(
        self, names: Sequence[str], enrolments: Enrolments | None
    ) -> tuple[list[Place], Array]:
        """The places of all the models' recordings in a row, and how many each model has."""
        if enrolments is None:
            hint = "; if the trials name models, give their recordings with --enrol"
            return self.find(names, has_sides=False, hint=hint), np.ones(len(names), int)
        if unknown := [name for name in names if name not in enrolments.members]:
            raise InputError(
                f"the enrolment map lacks {len(unknown)} of the trials' models: {some(unknown)}\n"
                f"Its models look like {some(enrolments.members, 2)}"
            )
        members = [enrolments.members[name] for name in names]
        recordings = [recording for listed in members for recording in listed]
        places = self.find(recordings, has_sides=enrolments.has_sides)
        return places, np.array([len(listed) for listed in members])

    def find(self, names: Sequence[str], *, has_sides: bool, hint: str = "") -> list[Place]:
        find_one = self._find_side if has_sides else self._find_whole
        places = [find_one(name) for name in names]
        if unknown := [name for name, place in zip(names, places, strict=True) if place is None]:
            raise InputError(
                f"the data lack {len(set(unknown))} of the ids in the trials: {some(unknown)}\n"
                f"Ids in the data look like {some(self._ids[:3], 2)}{hint}"
            )
        return [place for place in places if place is not None]

    def _find_whole(self, name: str) -> Place | None:
        row = self._rows.get(name)
        if row is None:
            row = self._only(name, self._by_file_name.get(as_seen(name), []))
        return None if row is None else Place(row)

    def _find_side(self, name: str) -> Place | None:
        segment, channel = split_side(name)
        if (
            row := self._only(name, self._by_side.get((as_seen(segment), channel), []))
        ) is not None:
            return Place(row)
        if (whole := self._find_whole(segment)) is None:
            return None
        if self._channels is None:
            # An embedding cannot be split, and one-channel corpora call everything side A.
            return whole if channel == 0 else None
        stated = self._channels[whole.row]
        if stated is None:
            return Place(whole.row, channel)
        return whole if stated == channel else None

    def _only(self, name: str, rows: list[int]) -> int | None:
        if len(rows) > 1:
            raise InputError(
                f"{name} could be any of {some(self._ids[row] for row in rows)}; "
                "use the whole id in the list, or give less data"
            )
        return rows[0] if rows else None

    @cached_property
    def _by_file_name(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, name in enumerate(self._ids):
            for short in _short_names(name):
                rows[short].append(row)
        return rows

    @cached_property
    def _by_side(self) -> dict[tuple[str, int], list[int]]:
        rows = defaultdict(list)
        for row, name in enumerate(self._ids):
            if found := _SIDE_SUFFIX.fullmatch(name):
                channel = int(found[3]) if found[3] else "ab".index(found[2].lower())
                for short in _short_names(found[1]):
                    rows[short, channel].append(row)
        return rows


def _short_names(name: str) -> Iterable[str]:
    """An id that is the path of an audio file also goes without its first folders or extension."""
    name = as_seen(name)
    stem, _, extension = name.rpartition(".")
    if f".{extension.lower()}" not in AUDIO_SUFFIXES:
        return [name]
    depths = range(name.count("/") + 1)
    return {whole.split("/", depth)[-1] for whole in (name, stem) for depth in depths}
