"""Enrolment maps: the recordings that make up each model of a trial list."""

import re
from dataclasses import dataclass

from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats.lists import heading_name, separator_of, title_lines
from brevox.formats.sides import SEXES, SIDE_HEADING, SIDES, from_index, with_side
from brevox.formats.text import content_lines, line_error, read_text

_MODEL = re.compile(r"(model|speaker|spk)(id)?|enroll?(ment)?(id)?")
_RECORDING = re.compile(
    r"(enroll?(ment)?)?(file|seg(ment)?|path|utt(erance)?|recording)s?(ids?\d*)?|ids?"
)
_MOST_HEADINGS = 32
_FORM = "`model id id ...`"


@dataclass(frozen=True)
class Enrolments:
    members: dict[str, list[str]]
    has_sides: bool = False


@dataclass(frozen=True)
class _Header:
    width: int
    model: int
    recordings: list[int]
    side: int | None

    def pick(self, cells: list[str]) -> tuple[str, list[str]]:
        # SdSV lists any number of files under its last heading.
        is_open = self.recordings[-1] == self.width - 1
        needed = max(self.model, self.recordings[0], self.side or 0)
        if len(cells) <= needed or (len(cells) > self.width and not is_open):
            raise InputError(f"{len(cells)} fields are under {self.width} headings")
        names = [cell for k, cell in enumerate(cells) if k in self.recordings or k >= self.width]
        if self.side is not None:
            if (side := cells[self.side]) not in SIDES:
                raise InputError(f"the side is {side!r}; write a or b")
            names = [with_side(name, side) for name in names if name]
        return cells[self.model], names


def read_enrolments(path: PathLike) -> Enrolments:
    """Lines of `model id id ...`, NIST's `model sex segment.sph:A`, or a table with a header.

    A model may have several lines.
    """
    text = read_text(path)
    separator = separator_of(text)
    titles = title_lines(path, text, lambda line: _header(_cells(line, separator)) is not None)
    rows = {
        line: cells
        for line, content in content_lines(text)
        if line > titles
        and any(cells := _cells(content, separator))
        and not content.startswith("sep=")
    }
    header = _header(next(iter(rows.values()), []))
    has_sides = header is not None and header.side is not None
    members: dict[str, dict[str, int]] = {}
    for line, cells in list(rows.items())[header is not None :]:
        try:
            if _header(cells):
                raise InputError("a header must come first, and once; remove what is above it")
            model, names = header.pick(cells) if header else (cells[0], cells[1:])
            if indexed := None if header else _indexed(names):
                names, has_sides = indexed, True
            if not (model and any(names)):
                raise InputError(f"found {' '.join(cells)[:80]!r}, but every line must be {_FORM}")
            listed = members.setdefault(model, {})
            for name in filter(None, names):
                if name in listed:
                    raise InputError(f"{model} has {name} on line {listed[name]}; list it once")
                listed[name] = line
        except InputError as error:
            raise line_error(path, line, str(error)) from None
    if not members:
        raise InputError(f"{path} is empty; it needs lines of {_FORM}")
    return Enrolments({model: list(names) for model, names in members.items()}, has_sides)


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip().strip('"') for cell in line.split(None if separator == " " else separator)]


def _header(cells: list[str]) -> _Header | None:
    names = list(map(heading_name, cells[:_MOST_HEADINGS]))
    models = [k for k, name in enumerate(names) if _MODEL.fullmatch(name)]
    recordings = [k for k, name in enumerate(names) if _RECORDING.fullmatch(name)]
    if not (models and recordings):
        return None
    width = max(k for k, name in enumerate(names) if name) + 1
    side = next((k for k, name in enumerate(names) if re.fullmatch(SIDE_HEADING, name)), None)
    return _Header(width, models[0], recordings, side)


def _indexed(cells: list[str]) -> list[str] | None:
    if len(cells) < 2 or cells[0] not in SEXES:
        return None
    names = [from_index(entry) for cell in cells[1:] for entry in cell.split(",")]
    return list(filter(None, names)) if all(names) else None
