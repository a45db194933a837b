"""What FFmpeg must be told about a file, because its header is missing or wrong."""

import io
import re
from pathlib import PurePath
from typing import BinaryIO, NamedTuple


class Headerless(NamedTuple):
    demuxer: str
    rate: int
    channels: int = 1


HEADERLESS = {
    **dict.fromkeys([".ulaw", ".ul", ".mu", ".pcmu"], Headerless("mulaw", 8000)),
    **dict.fromkeys([".alaw", ".al", ".pcma"], Headerless("alaw", 8000)),
    ".gsm": Headerless("gsm", 8000),
    ".g722": Headerless("g722", 16000),
    ".sln": Headerless("s16le", 8000),
    ".sln44": Headerless("s16le", 44100),
    **{f".sln{khz}": Headerless("s16le", 1000 * khz) for khz in (12, 16, 24, 32, 48, 96, 192)},
}
"""What switchboards mean by each extension."""

HEAD_BYTES = 1024

_SIGNATURE = re.compile(
    rb"RIF[FX]|RF64|riff|FORM|caff|\.snd|fLaC|OggS|ID3[\2-\4]|NIST_1A|#!AMR|....ftyp|\x1aE\xdf\xa3"
    rb"|\xff[\xf1\xf9][\x40-\x6f][\x40\x80]",
    re.DOTALL,
)
_MOST_CHUNKS, _SCRAP_BYTES, _MOST_PADDING_BYTES = 64, 1024, 1 << 16
_CHUNK_NAME = re.compile(rb"\0?[\w -]{4}")
_TAG = re.compile(rb"\0?(ID3|TAG|APET)")


def headerless(name: str, head: bytes) -> Headerless | None:
    """Only here does an extension count, and the signature of a known format overrules it."""
    return None if _SIGNATURE.match(head) else HEADERLESS.get(PurePath(name).suffix.lower())


def understates_length(file: BinaryIO, head: bytes, size: int) -> bool:
    """Whether samples run on past the end that a WAV file declares.

    A recorder that is killed leaves the length that it last wrote, or a placeholder.
    """
    if head.startswith(b"RF64"):
        return head[28:36] == bytes(8)
    if not head.startswith(b"RIFF") or int.from_bytes(head[4:8], "little") + 8 == size:
        return False
    file.seek(12)
    for _ in range(_MOST_CHUNKS):
        name, length = file.read(4), int.from_bytes(file.read(4), "little")
        end = file.seek(length, io.SEEK_CUR)
        if name == b"data":
            return not _is_trailer(file, size - end)
        file.seek(length % 2, io.SEEK_CUR)
    return False


def _is_trailer(file: BinaryIO, size: int) -> bool:
    """Whether the last `size` bytes, which come next, are a scrap, a tag, a chunk or padding."""
    start = file.read(_SCRAP_BYTES)
    if size <= _SCRAP_BYTES or _TAG.match(start):
        return True
    if chunk := _CHUNK_NAME.match(start):
        return int.from_bytes(start[chunk.end() :][:4], "little") <= size
    file.seek(-_SCRAP_BYTES, io.SEEK_END)
    return size < _MOST_PADDING_BYTES and not any(start + file.read())
