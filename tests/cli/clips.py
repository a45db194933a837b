"""A working folder of real clips, for the commands that take DATA."""

import shutil
import wave
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from brevox.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
ENROL, SAME, OTHER = CLIPS = "ann/enrol.flac", "ann/same.flac", "bob/other.flac"
SILENT, JUNK = "bob/silent.wav", "bob/junk.wav"


def run(line):
    return CliRunner().invoke(main, line.split())


def write_wav(path, *channels):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, 16000, 0, "NONE", ""))
        file.writeframes((32767 * np.column_stack(channels)).astype("<i2").tobytes())


def enter(folder, monkeypatch):
    """Work in `folder`, with the clips under `data`."""
    monkeypatch.chdir(folder)
    for clip in CLIPS:
        Path("data", clip).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(EXAMPLES / Path(clip).name, Path("data", clip))


def add_unusable():
    write_wav(Path("data", SILENT), np.zeros(32000))
    Path("data", JUNK).write_text("not audio")
