"""What a file's name and first bytes say, and what FFmpeg must be told if it has no header."""

import re
from pathlib import PurePath
from typing import NamedTuple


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

UNSTATED = {
    ".vox": "Dialogic .vox does not say whether its rate is 6 or 8 kHz, and the wrong one changes "
    "the voice; convert it at the switchboard's rate, as in `sox -r 8000 call.vox call.wav`",
    **dict.fromkeys(
        [".raw", ".pcm"],
        "raw samples do not say their rate or coding; convert them with those stated, "
        "as in `sox -t raw -r 8000 -e signed -b 16 call.raw call.wav`",
    ),
}
"""Extensions that leave too much open, each with its refusal."""

AUDIO_SUFFIXES = frozenset(
    {".3gp", ".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".caf", ".flac", ".gsm", ".m4a"}
    | {".m4b", ".mka", ".mkv", ".mov", ".mp2", ".mp3", ".mp4", ".nist", ".oga", ".ogg", ".opus"}
    | {".sph", ".spx", ".w64", ".wav", ".wave", ".webm", ".wma", ".wv", ".wv1", ".wv2"}
    | {".ac3", ".avi", ".flv", ".tta", ".voc", ".vox", *HEADERLESS}
)

HEAD_BYTES = 1024

_SIGNATURE = re.compile(
    rb"RIF[FX]|RF64|riff|FORM|caff|\.snd|fLaC|OggS|ID3[\2-\4]|NIST_1A|#!AMR|....ftyp|\x1aE\xdf\xa3"
    rb"|\xff[\xf1\xf9][\x40-\x6f][\x40\x80]",
    re.DOTALL,
)


def has_header(head: bytes | bytearray) -> bool:
    return _SIGNATURE.match(head) is not None


def headerless(name: str, head: bytes, stated: Headerless | None = None) -> Headerless | None:
    """Only here does an extension count. A known format's signature overrules it and `stated`."""
    return None if has_header(head) else stated or HEADERLESS.get(PurePath(name).suffix.lower())
