"""A full disk or an interrupt leaves each writer's older files as they were."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from brevox.core.embeddings import Embeddings, Qualities
from brevox.extractors import Ubm
from brevox.formats import model_file
from brevox.formats.embeddings import write_embeddings
from brevox.formats.kaldi.archive import write_ark
from brevox.formats.kaldi.objects import write_array
from brevox.formats.scores import write_score_blocks, write_scores
from brevox.formats.trials import Trials


def embeddings(size):
    ids = np.arange(size).astype(str)
    speakers = ids if size % 2 else None
    return Embeddings(
        np.full((size, 30), size, np.float32), Qualities(np.ones(size)), ids, speakers
    )


def scored(size):
    return Trials.from_ids(range(size), range(size)), np.ones(size)


WRITERS = {
    "scores": lambda size: write_scores("out", *scored(size)),
    "model": lambda size: model_file.save("out", Ubm(means_=np.ones(size))),
    "array": lambda size: write_array("out", np.ones(size)),
    "npz": lambda size: write_embeddings("out.npz", embeddings(size)),
    "embeddings": lambda size: write_embeddings("out.ark", embeddings(size)),
    # Its index is longer than its archive, and so fails after it.
    "ark": lambda size: write_ark("out.ark", [(str(k), np.ones(0)) for k in range(size)]),
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@contextmanager
def room_for(size):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("share", [0.3, 0.999])
@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_full_disk_changes_nothing(write, share):
    write(200)
    largest = max(map(len, files().values()))
    write(3)
    before = files()
    with pytest.raises(OSError, match="too large"), room_for(int(share * largest)):
        write(200)
    assert files() == before


def test_an_interrupt_between_blocks_keeps_the_old_scores():
    def blocks():
        yield scored(5)
        raise KeyboardInterrupt

    Path("out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_score_blocks("out", blocks())
    assert files() == {"out": b"old"}


@pytest.mark.parametrize("renames", range(4))
def test_an_interrupt_among_the_renames_mixes_no_files(monkeypatch, renames):
    write, rename, calls = WRITERS["embeddings"], Path.replace, iter(range(99))

    def interrupted(path, target):
        if next(calls) == renames:
            raise KeyboardInterrupt
        return rename(path, target)

    write(4)
    expected = files()
    write(3)
    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(4)
    assert files() == expected
