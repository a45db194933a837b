"""Segments grouped by their files, into tasks of a worthwhile size."""

from collections.abc import Container, Sequence
from pathlib import Path
from typing import TypeAlias

from brevox.core.segment import Segment

_TASK_BYTES, _TASK_FILES = 2 << 20, 128
_TYPICAL_BYTES = 256 << 10


def _file_bytes(path: Path) -> int:
    """The size of a segment's file, or a typical size if there is none to be seen."""
    try:
        return path.stat().st_size
    except OSError:
        return _TYPICAL_BYTES


def by_file(segments: Sequence[Segment]) -> dict[Path, list[int]]:
    """The positions of each file's segments, so that it is decoded once for all of them."""
    files: dict[Path, list[int]] = {}
    for row, segment in enumerate(segments):
        files.setdefault(segment.path, []).append(row)
    return files


FileTask: TypeAlias = list[dict[int, Segment]]
"""For each of a few files, its segments by their position."""


def file_tasks(segments: Sequence[Segment], laborious: Container[int] = ()) -> list[FileTask]:
    """Runs of files that each make a worthwhile task: one large file, or many small ones.

    A file counts as large if it holds a segment whose position is in `laborious`.
    """
    tasks: list[FileTask] = []
    room = 0
    for path, rows in by_file(segments).items():
        if room <= 0:
            tasks.append([])
            room = _TASK_BYTES
        tasks[-1].append({row: segments[row] for row in rows})
        room -= max(_file_bytes(path), _TASK_BYTES // _TASK_FILES)
        if any(row in laborious for row in rows):
            room = 0
    return tasks
