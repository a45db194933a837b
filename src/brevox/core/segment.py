"""A stretch of one audio file, as a manifest row or a speaker folder names it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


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
