"""What the file holds, and what it survives."""

import json
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
from store.people import SAMPLES, crowd, unpacked, voice

from brevox.store import (
    SpeakerExists,
    StoreBusy,
    StoreError,
    StoreFull,
    UnknownSpeaker,
    database,
    open_store,
)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")

CLIP = Path(__file__).parents[2] / "examples" / "enrol.flac"
WRITER = """
import itertools, sys
from brevox.store import open_store
store = open_store(sys.argv[1])
for number in itertools.count():
    print(store.enrol(f"{sys.argv[2]}-{number}", sys.argv[3], force=True).name, flush=True)
"""


def query(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(statement).fetchall()


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.db.gz")), ids=lambda path: path.name)
def test_stores_of_every_version_open_and_score_as_they_did(sample, tmp_path, monkeypatch):
    llrs = json.loads((SAMPLES / sample.name.replace(".db.gz", ".json")).read_text())
    store = open_store(unpacked(sample, tmp_path))
    assert [one.name for one in store.speakers()] == list(llrs) == ["007", "Zoë", "ann"]
    assert store.model.name == "tiny"
    verified = {name: store.verify(name, voice(0, 2)).llr for name in llrs}
    assert verified == pytest.approx(llrs, abs=0.02)
    whole = store.identify(voice(0, 2), top=1)
    monkeypatch.setattr("brevox.store.gallery.MOST_SCORED_WHOLE", 0)
    screened = store.identify(voice(0, 2), top=1)
    assert screened.speaker == whole.speaker == "ann"
    assert screened.others_probability == pytest.approx(whole.others_probability, rel=0.02)
    store.enrol("new", voice(5, 0))
    assert store.count() == 4


def test_this_version_has_a_sample():
    assert (SAMPLES / f"{database.FORMAT_VERSION}.db.gz").stat().st_size < 300_000


def test_a_newer_version_is_refused(store):
    store.enrol("ann", voice(0, 0))
    query(store.path, f"PRAGMA user_version = {database.FORMAT_VERSION + 1}")
    with pytest.raises(StoreError, match="upgrade brevox"):
        open_store(store.path)


@pytest.mark.parametrize("content", [b"x", b"not a database" * 99, None])
def test_other_files_are_left_alone(tmp_path, model, content):
    path = tmp_path / "other"
    store = open_store(path, model=model)
    if content:
        path.write_bytes(content)
    else:
        query(path, "CREATE TABLE accounts (id)")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="not a brevox speaker store"):
        store.enrol("ann", voice(0, 0))
    assert path.read_bytes() == before


def test_a_truncated_store_is_called_damaged(store):
    store.enrol("ann", voice(0, 0))
    os.truncate(store.path, store.path.stat().st_size // 2)
    with pytest.raises(StoreError, match="damaged"):
        open_store(store.path).verify("ann", voice(0, 1))


def test_reading_makes_no_store(store):
    assert (store.speakers(), store.count(), store.identify(voice(0, 0)).speaker) == ([], 0, None)
    for call in (store.remove, store.enrolment, store.speaker):
        with pytest.raises(UnknownSpeaker):
            call("ann")
    with pytest.raises(StoreError, match="no speaker store"):
        open_store(store.path, must_exist=True)
    assert not store.path.parent.exists()


def test_any_file_name_will_do(tmp_path, model):
    open_store(tmp_path / "100% #1 &é.db", model=model).enrol("ann", voice(0, 0))
    assert open_store(tmp_path / "100% #1 &é.db").count() == len(list(tmp_path.iterdir())) == 1


@posix_only
@pytest.mark.parametrize("is_touched", [False, True])
def test_only_the_owner_can_read_the_files(model, tmp_path, is_touched):
    umask = os.umask(0)
    try:
        path, export = tmp_path / "speakers.db", tmp_path / "export.npz"
        if is_touched:
            path.touch()
            export.touch()
        store = open_store(path, model=model)
        store.enrol("ann", voice(0, 0))
        store.export_speakers(export)
        with database.writing(path) as tables:
            tables.erase(tables.find("ann").id)
            modes = [file.stat().st_mode & 0o777 for file in tmp_path.iterdir()]
    finally:
        os.umask(umask)
    assert modes == [0o600] * 3


def test_removal_leaves_no_byte_of_a_name_or_a_voice(store, model, recalibrated, tmp_path, rng):
    def traces(name):
        with database.reading(store.path) as tables:
            speaker = tables.find(name).id
            return [name.encode(), tables.recordings(speaker)[0][-16:], sketches[speaker][:16]]

    gone = []
    for seed, size in enumerate([1200, 700, 700]):
        crowd(model, tmp_path / "crowd.npz", size, seed)
        store.import_speakers(tmp_path / "crowd.npz", force=True)
        sketches = dict(query(store.path, "SELECT * FROM sketch_slots"))
        names = rng.permutation([one.name for one in store.speakers()])[:600].tolist()
        found = [trace for name in names[:100] for trace in traces(name)]
        content = store.path.read_bytes()
        assert all(trace in content for trace in found)
        if seed == 1:
            store.replace_model(recalibrated)
        store.remove(*names)
        gone += found
    name = store.speakers(1)[0].name
    gone += traces(name)[1:]
    store.enrol(name, voice(0, 0), mode="replace")
    assert list(store.path.parent.iterdir()) == [store.path]
    content = store.path.read_bytes()
    assert [trace for trace in gone if trace in content] == []
    assert query(store.path, "SELECT count(*) FROM recording_slots") == [(1400,)]


def test_no_file_name_is_kept_and_one_unknown_name_removes_nobody(store):
    store.enrol("ann", CLIP, force=True)
    assert CLIP.name.encode() not in store.path.read_bytes()
    with pytest.raises(UnknownSpeaker):
        store.remove("ann", "bob")
    assert store.count() == 1


def test_racing_writers_lose_nothing(model, tmp_path):
    stores = [open_store(tmp_path / "speakers.db", model=model) for _ in range(2)]

    def enrol(take):
        store = stores[take % 2]
        try:
            store.enrol("ann", voice(take, 0))
        except SpeakerExists:
            store.enrol("ann", voice(take, 0), mode="add", force=True)
            return 0
        return 1

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(enrol, range(6))) == 1
    alone = open_store(tmp_path / "alone.db", model=model)
    alone.enrol("ann", *(voice(take, 0) for take in range(6)), force=True)
    assert len(stores[0].enrolment("ann")) == len(alone.enrolment("ann")) > 4


def test_a_held_store_is_busy(store, monkeypatch):
    store.enrol("ann", voice(0, 0))
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    with database.writing(store.path):
        assert store.count() == 1
        with pytest.raises(StoreBusy, match="try again"):
            store.enrol("bob", voice(1, 0))


def test_kills_lose_nothing_acknowledged(store):
    store.enrol("ann", voice(0, 0))
    journal, acknowledged = Path(f"{store.path}-journal"), {"ann"}
    for kill in range(2):
        writers = [
            subprocess.Popen(
                [sys.executable, "-c", WRITER, store.path, f"{kill}-{number}", CLIP],
                stdout=subprocess.PIPE,
                text=True,
            )
            for number in range(2)
        ]
        try:
            acknowledged |= {writer.stdout.readline().strip() for writer in writers}
            while not journal.exists() and writers[0].poll() is None:
                pass
        finally:
            for writer in writers:
                writer.kill()
        for writer in writers:
            with writer:
                acknowledged |= {line[:-1] for line in writer.stdout if line.endswith("\n")}
        kept = {one.name for one in store.speakers()}
        assert acknowledged <= kept
        assert all(len(store.enrolment(name)) == 1 for name in kept)
        assert query(store.path, "PRAGMA integrity_check") == [("ok",)]


@posix_only
@pytest.mark.parametrize("room", ["none", "for the journal"])
def test_a_full_disk_gives_a_clear_error_and_leaves_the_store_whole(store, model, tmp_path, room):
    import resource

    store.enrol("ann", voice(0, 0))
    crowd(model, tmp_path / "crowd.npz", 500)
    before, limits = store.path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0 if room == "none" else len(before), limits[1]))
    try:
        with pytest.raises(StoreFull, match="disk is full"):
            store.import_speakers(tmp_path / "crowd.npz", force=True)
        llr = open_store(store.path).verify("ann", voice(0, 1)).llr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert llr > 0
    assert store.path.read_bytes() == before
    assert store.import_speakers(tmp_path / "crowd.npz", force=True) == 500


def test_sqlites_own_report_of_a_full_disk_is_understood(store):
    store.enrol("ann", voice(0, 0))

    def overfill():
        with database.writing(store.path) as tables:
            tables._run("PRAGMA max_page_count = 1")
            tables.set_model(np.ones(1 << 20).tobytes(), b"")

    with pytest.raises(StoreFull):
        overfill()
    assert open_store(store.path).verify("ann", voice(0, 1)).llr > 0


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_a_path_is_never_read_as_a_url(tmp_path):
    path = tmp_path / "José #1 %41&mode=ro.db"
    open_store(path).enrol("ann", CLIP)
    assert list(tmp_path.iterdir()) == [path]
    assert query(path, "SELECT count(*) FROM speakers") == [(1,)]


@posix_only
def test_sqlite_is_given_a_windows_share_as_a_file_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    share = PureWindowsPath("//office/voices/speakers.db")
    # Here the backslashes are only letters of a name.
    query(str(share), "PRAGMA user_version = 7")
    with closing(sqlite3.connect(database.address(share), uri=True)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (7,)
