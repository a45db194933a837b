"""What every text table shares: decoding, separators and errors by line."""

from collections.abc import Iterable
from pathlib import Path

from brevox.core.errors import InputError
from brevox.core.files import PathLike

SEPARATORS = ",\t;|"


def read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def line_error(path: PathLike, line: int, problem: str) -> InputError:
    return InputError(f"{path}, line {line}: {problem}")


def some(names: Iterable[object], limit: int = 3) -> str:
    """The first few of `names`, for a message."""
    distinct = list(dict.fromkeys(map(str, names)))
    return ", ".join(distinct[:limit]) + (", ..." if len(distinct) > limit else "")
