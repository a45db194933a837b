"""A stretch of one audio file, as a manifest row or a speaker folder names it."""

import io
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, Self, TypeAlias

_TASK_BYTES, _TASK_FILES = 2 << 20, 128
_TYPICAL_BYTES = 256 << 10


@dataclass(frozen=True)
class Segment:
    id: str
    path: Path
    session: str
    speaker: str | None = None
    start: float = 0.0
    end: float | None = None
    """Seconds from the start of the file; None reads to its end."""
    channel: int | None = None
    """Counted from 0; None mixes the channels."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The whole manifest row, as text."""
    command: str | None = None
    """A shell command that prints the audio. `path` is then only a name for it."""

    def source(self) -> Path | BinaryIO:
        if self.command is None:
            return self.path
        from brevox.core.shell import output_of

        stream = io.BytesIO(output_of(self.command))
        stream.name = f"the output of `{self.command}`"
        return stream

    def revision(self) -> str | tuple[int, int]:
        """Changes when the audio does, as far as can be told without reading it."""
        if self.command is not None:
            return self.command
        try:
            stat = self.path.stat()
        except OSError as error:
            return str(error.strerror)  # Reading it will name the cause.
        return stat.st_size, stat.st_mtime_ns

    def anchored(self) -> Self:
        """The same audio, for a process with another working folder."""
        if self.command is None:
            return replace(self, path=self.path.absolute())
        folder = f'/d "{Path.cwd()}"' if os.name == "nt" else shlex.quote(str(Path.cwd()))
        return replace(self, command=f"cd {folder} && ({self.command})")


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


def file_tasks(segments: Sequence[Segment]) -> list[FileTask]:
    """Runs of files that each make a worthwhile task: one large file, or many small ones."""
    tasks: list[FileTask] = []
    room = 0
    for path, rows in by_file(segments).items():
        if room <= 0:
            tasks.append([])
            room = _TASK_BYTES
        tasks[-1].append({row: segments[row] for row in rows})
        room -= max(_file_bytes(path), _TASK_BYTES // _TASK_FILES)
    return tasks
