"""Kaldi's data directories."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from brevox.core.errors import InputError
from brevox.core.segment import Segment
from brevox.formats.kaldi.tables import Entry, read_map, read_table, speakers_in
from brevox.formats.text import some

RECORDINGS = "wav.scp"


class Cut(NamedTuple):
    """A line of `segments`."""

    entry: Entry
    recording: str
    start: float
    end: float | None
    channel: int | None


def read_directory(folder: Path, *, allow_pipes: bool = False) -> list[Segment]:
    """One segment per utterance. No command runs until its audio is needed."""
    recordings = {entry.key: entry for entry in read_table(folder / RECORDINGS, "`recording path`")}
    whole = (Cut(entry, name, 0.0, None, None) for name, entry in recordings.items())
    segments, sources = [], {}
    for cut in read_cuts(folder / "segments") if (folder / "segments").is_file() else whole:
        if cut.recording not in recordings:
            raise cut.entry.error(f"{RECORDINGS} has no recording {cut.recording}; add it")
        if cut.recording not in sources:
            sources[cut.recording] = _source(recordings[cut.recording], allow_pipes)
        path, command = sources[cut.recording]
        span = cut.start, cut.end, cut.channel
        segments.append(Segment(cut.entry.key, path, cut.recording, None, *span, command=command))
    return _label(segments, folder)


def read_cuts(path: Path) -> Iterator[Cut]:
    for entry in read_table(path, "`id recording start end`", (3, 4)):
        recording, first, last, *channel = entry.value.split()
        start = entry.seconds(first, "start")
        stop = None if re.fullmatch(r"-1(\.0*)?", last) else entry.seconds(last, "end")
        if stop is not None and stop <= start:
            raise entry.error(f"the segment ends at {last} s, not after its start, {first} s")
        if channel and not re.fullmatch(r"\d{1,9}", channel[0]):
            raise entry.error(f"the channel is {channel[0]!r}; count from 0")
        yield Cut(entry, recording, start, stop, int(channel[0]) if channel else None)


def originals_in(folder: Path) -> dict[str, str]:
    """The utterance that each augmented copy was made from."""
    path = folder / "utt2uniq"
    return read_map(path, "`id original`") if path.is_file() else {}


def _source(entry: Entry, allow_pipes: bool) -> tuple[Path, str | None]:
    command = entry.command(allow_pipes)
    return (entry.file(entry.value) if command is None else entry.path / str(entry.line)), command


def _label(segments: list[Segment], folder: Path) -> list[Segment]:
    speakers, originals = speakers_in(folder), originals_in(folder)
    sessions = {segment.id: segment.session for segment in segments}
    if speakers and (lacking := [name for name in sessions if name not in speakers]):
        raise InputError(f"{folder} gives no speaker for {some(lacking)}; add them to utt2spk")
    spk2gender = folder / "spk2gender"
    sexes = read_map(spk2gender, "`speaker m|f`") if spk2gender.is_file() else {}
    labelled = []
    for segment in segments:
        speaker, original = speakers.get(segment.id), originals.get(segment.id, segment.id)
        session = sessions.get(original, original)
        columns = {"id": segment.id, "speaker": speaker or "", "session": session}
        if sexes:
            columns["sex"] = sexes.get(speaker or "", "")
        labelled.append(replace(segment, speaker=speaker, session=session, columns=columns))
    return labelled
