"""A file or pipe as FFmpeg should see it, with a head that can be examined and corrected."""

import io
import os
import stat
from contextlib import suppress
from typing import BinaryIO

_DROPPED_AT_ONCE = 1 << 20


def can_seek(file: BinaryIO) -> bool:
    """On Windows a pipe claims that it can, and then ignores every seek."""
    with suppress(OSError, AttributeError):
        if stat.S_ISFIFO(os.fstat(file.fileno()).st_mode):
            return False
    return file.seekable()


class View(io.RawIOBase):
    """Holds the bytes that were peeked at, so a pipe loses none. The file is never changed."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name, self._file = name, file
        self.size = file.seek(0, io.SEEK_END) if can_seek(file) else None
        """None for a pipe. Lowering it hides the end of the file."""
        self._head = bytearray()
        self._dropped = self._position = 0

    def peek(self, start: int, count: int) -> bytes:
        """Call this, `overwrite` and `drop` before reading a pipe."""
        while (missing := start + count - len(self._head)) > 0:
            if not (more := self._fetch(len(self._head), missing)):
                break
            self._head += more
        return bytes(self._head[start : start + count])

    def overwrite(self, start: int, content: bytes) -> None:
        count = len(self.peek(start, len(content)))
        self._head[start : start + count] = content[:count]

    def drop(self, count: int) -> None:
        """Let the file begin `count` bytes later."""
        while step := len(self.peek(0, min(count, _DROPPED_AT_ONCE))):
            del self._head[:step]
            self._dropped, count = self._dropped + step, count - step
            self.size = self.size and self.size - step

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self.size is not None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self.size or 0)[whence]) < 0:
            raise ValueError("cannot seek before the start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        """Up to `size` bytes. From a pipe, those that have arrived."""
        if self.size is not None:
            size = max(min(size, self.size - self._position), 0)
        content = bytes(self._head[self._position : self._position + size])
        if self.seekable() or not content:
            content += self._fetch(self._position + len(content), size - len(content))
        self._position += len(content)
        return content

    def _fetch(self, start: int, count: int) -> bytes:
        if self.size is None:
            # A buffered file's `read` would wait until it had all that was asked for.
            return getattr(self._file, "read1", self._file.read)(count)
        if start >= self.size:
            return b""
        self._file.seek(self._dropped + start)
        return self._file.read(min(count, self.size - start))
