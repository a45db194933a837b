"""What every text table shares: decoding, separators, times and errors by line."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from urllib.parse import quote

from brevox.core.errors import InputError
from brevox.core.files import PathLike

SEPARATORS = ",\t;|"
BLOCK_CHARACTERS = 1 << 19
_LATER_BLOCKS = 4
"""Times as long as the first block, since each call of the parser has a fixed cost."""


def read_text(path: PathLike) -> str:
    with _open_text(path) as stream:
        return stream.read()


def read_blocks(path: PathLike) -> Iterator[str]:
    """The text in runs of whole lines, for files too large to hold."""
    with _open_text(path) as stream:
        size = BLOCK_CHARACTERS
        while block := stream.read(size):
            rest = stream.readline(BLOCK_CHARACTERS)
            if len(rest) == BLOCK_CHARACTERS:
                raise InputError(f"{path} has a line of over 500,000 characters; is it a list?")
            yield block + rest
            size = _LATER_BLOCKS * BLOCK_CHARACTERS


@contextmanager
def _open_text(path: PathLike) -> Iterator[TextIO]:
    try:
        with Path(path).open(encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    """The number and stripped text of each line that is not blank or a `# comment`."""
    for number, line in enumerate(text.split("\n"), 1):
        if (content := line.strip()) and not content.startswith("# "):
            yield number, content


def one_word(text: str) -> str:
    # Escaping % too keeps different texts different.
    return re.sub(r"[\s%]", lambda found: quote(found[0]), text)


def as_seen(name: str) -> str:
    """One spelling for names that look the same, whichever keyboard or file system made them."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\0", "").split())


def parse_seconds(text: str, name: str) -> float:
    # A comma before exactly three digits could mark thousands, so that one is refused.
    decimal_comma = re.fullmatch(r"\d+,(\d{1,2}|\d{4,})", text)
    try:
        seconds = float(text.replace(",", ".") if decimal_comma else text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise InputError(f"{name} is {text!r}; write a number of seconds, such as 12.5")
    return seconds


def line_error(path: PathLike, line: int, problem: str) -> InputError:
    return InputError(f"{path}, line {line}: {problem}")


def some(names: Iterable[object], limit: int = 3) -> str:
    """The first few of `names`, for a message."""
    distinct = list(dict.fromkeys(map(str, names)))
    return ", ".join(distinct[:limit]) + (", ..." if len(distinct) > limit else "")
