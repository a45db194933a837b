"""A stretch of one audio file, as a manifest row or a speaker folder names it."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, Self

from brevox.core.shell import in_this_folder, output_of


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
        return replace(self, command=in_this_folder(self.command))
