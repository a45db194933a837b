"""Speakers' names: any one line of text, compared in Unicode's composed form."""

import unicodedata

from brevox.core.errors import InputError

MOST_BYTES = 256

_CONTROL_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_REORDERING_CLASSES = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def checked_name(given: str) -> str:
    if not isinstance(given, str):
        raise InputError(f"a name is text, not {type(given).__name__}; write it in quotes")
    name = unicodedata.normalize("NFC", given[: 4 * MOST_BYTES])
    if len(name.encode(errors="replace")) > MOST_BYTES:
        raise InputError(f"a name may take {MOST_BYTES} bytes as UTF-8; choose a shorter one")
    if any(map(_is_control, name)):
        raise InputError(f"the name {name!r} holds a control character; leave it out")
    if all(unicodedata.category(letter) in ("Zs", "Cf") for letter in name):
        raise InputError("the name is empty; give one")
    if name != name.strip():
        raise InputError(f"the name {name!r} starts or ends with a space; leave it out")
    return name


def _is_control(letter: str) -> bool:
    return (
        unicodedata.category(letter) in _CONTROL_CATEGORIES
        or unicodedata.bidirectional(letter) in _REORDERING_CLASSES
    )
