"""Kaldi's text tables, whose lines are a key and then the rest."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from brevox.core.errors import InputError
from brevox.formats.text import content_lines, line_error, parse_seconds, read_text


class Entry(NamedTuple):
    path: Path
    line: int
    key: str
    value: str

    def error(self, problem: str) -> InputError:
        return line_error(self.path, self.line, problem)

    def seconds(self, text: str, name: str) -> float:
        try:
            return parse_seconds(text, name)
        except InputError as error:
            raise self.error(str(error)) from None

    def command(self, allow_pipes: bool) -> str | None:
        """The shell command of an scp entry, if it is one."""
        if not self.value.endswith("|"):
            return None
        if not allow_pipes:
            raise self.error(
                f"`{self.value[:200]}` is a shell command; "
                "if you trust every command in this file, pass --allow-pipes"
            )
        return self.value[:-1].strip()

    def file(self, name: str) -> Path:
        """Kaldi's paths start at the working folder. Failing that, try the table's own."""
        for file in (Path(name), self.path.parent / name):
            if file.is_file():
                return file
        raise self.error(
            f"there is no file {name}; paths start at the working folder, "
            f"or else beside {self.path.name}"
        )


def read_table(path: Path, form: str, words: Collection[int] = ()) -> Iterator[Entry]:
    """Lines of `form`, each with a new key and, if given, one of these numbers of more `words`."""
    first_line: dict[str, int] = {}
    for line, text in content_lines(read_text(path)):
        key, *rest = text.split(maxsplit=1)
        if not rest or (words and len(rest[0].split()) not in words):
            raise line_error(path, line, f"found {text[:80]!r}, but every line must be {form}")
        if first_line.setdefault(key, line) != line:
            problem = f"the id {key} is repeated from line {first_line[key]}; list each id once"
            raise line_error(path, line, problem)
        yield Entry(path, line, key, rest[0])
    if not first_line:
        raise InputError(f"{path} is empty; it needs lines of {form}")


def read_map(path: Path, form: str) -> dict[str, str]:
    return {entry.key: entry.value for entry in read_table(path, form, (1,))}


def read_utt2dur(path: Path) -> dict[str, float]:
    durations = {}
    for entry in read_table(path, "`id seconds`", (1,)):
        durations[entry.key] = entry.seconds(entry.value, "the duration")
        if durations[entry.key] == 0:
            raise entry.error("the duration must be positive")
    return durations


def read_utt2spk(path: Path) -> dict[str, str]:
    return read_map(path, "`id speaker`")


def speakers_in(folder: Path) -> dict[str, str]:
    """Each utterance's speaker, from `utt2spk`, `spk2utt`, or both if they agree."""
    utt2spk, spk2utt = folder / "utt2spk", folder / "spk2utt"
    if not spk2utt.is_file():
        return read_utt2spk(utt2spk) if utt2spk.is_file() else {}
    speakers: dict[str, str] = {}
    for entry in read_table(spk2utt, "`speaker id id ...`"):
        for name in entry.value.split():
            if name in speakers:
                raise entry.error(f"{name} is already under {speakers[name]}; list each id once")
            speakers[name] = entry.key
    if utt2spk.is_file() and (differences := read_utt2spk(utt2spk).items() ^ speakers.items()):
        raise InputError(
            f"{utt2spk} and spk2utt disagree about {min(differences)[0]}; "
            "remove the one that is out of date"
        )
    return speakers
