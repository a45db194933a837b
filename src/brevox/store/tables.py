"""The store's tables, and every query on them.

SQLite moves rows between pages as others come and go, and leaves copies that `secure_delete`
does not clear. So whatever tells who somebody is lies in *slots*: rows of one size that are
only ever appended or overwritten in place. Removal zeroes them, and later speakers reuse them.
"""

import json
import secrets
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from brevox.store.names import MOST_BYTES

_SLOT_TABLES = ("name_slots", "sketch_slots", "recording_slots")
SCHEMA = (
    "CREATE TABLE model (token TEXT NOT NULL, basis BLOB NOT NULL, content BLOB NOT NULL)",
    # A removed speaker keeps a row without a bucket, which tells other processes of the removal.
    """CREATE TABLE speakers (id INTEGER PRIMARY KEY, revision INTEGER NOT NULL, bucket INTEGER,
        recordings INTEGER, seconds REAL, created INTEGER, updated INTEGER)""",
    "CREATE INDEX speakers_by_bucket ON speakers (bucket)",
    "CREATE INDEX speakers_by_revision ON speakers (revision)",
    "CREATE TABLE recordings (id INTEGER PRIMARY KEY, speaker INTEGER)",
    "CREATE INDEX recordings_by_speaker ON recordings (speaker)",
    *(f"CREATE TABLE {t} (id INTEGER PRIMARY KEY, content BLOB NOT NULL)" for t in _SLOT_TABLES),
)

# Enough to find a name quickly, and too few for a leftover index entry to give one away.
_BUCKETS = 4096
_CHANGES_AT_ONCE = 4096
_DESCRIBED = (
    "SELECT content, recordings, seconds, created, updated FROM speakers JOIN name_slots USING (id)"
)


@dataclass(frozen=True)
class Speaker:
    name: str
    recordings: int
    seconds: float
    """Of speech, in all the recordings."""
    created: str
    updated: str
    """ISO 8601, in UTC."""

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


class Entry(NamedTuple):
    id: int
    revision: int
    """Rises with every change to the store, so it names one state of one speaker."""


@dataclass(frozen=True)
class Content:
    """What is kept of one speaker's voice."""

    recordings: list[bytes]
    seconds: float
    sketch: bytes


class Tables:
    """Valid within one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._run = connection, connection.execute

    def model_token(self) -> str | None:
        """Changes whenever the model does."""
        token: str | None = self._value("SELECT token FROM model")
        return token

    def model(self) -> tuple[bytes, bytes]:
        """The model, and the basis of the sketches or else nothing."""
        content, basis = self._run("SELECT content, basis FROM model").fetchone()
        return content, basis

    def set_model(self, content: bytes, basis: bytes) -> str:
        token = secrets.token_hex(8)
        self._run("DELETE FROM model")
        self._run("INSERT INTO model VALUES (?, ?, ?)", (token, basis, content))
        return token

    def find(self, name: str) -> Entry | None:
        row = self._run(
            "SELECT id, revision FROM speakers JOIN name_slots USING (id) "
            "WHERE bucket = ? AND content = ?",
            (_bucket(name), _padded(name)),
        ).fetchone()
        return Entry(*row) if row else None

    def count(self) -> int:
        return int(self._value("SELECT count(*) FROM speakers WHERE bucket NOT NULL"))

    def revision(self) -> int:
        return self._value("SELECT max(revision) FROM speakers") or 0

    def last_id(self) -> int:
        return self._value("SELECT max(id) FROM speakers") or 0

    def entries(self) -> list[Entry]:
        rows = self._run("SELECT id, revision FROM speakers WHERE +bucket NOT NULL ORDER BY id")
        return list(map(Entry._make, rows))

    def speaker(self, speaker: int) -> Speaker:
        return _speaker(*self._run(f"{_DESCRIBED} WHERE id = ?", (speaker,)).fetchone())

    def speakers(self, limit: int, offset: int) -> list[Speaker]:
        rows = self._run(
            f"{_DESCRIBED} WHERE +bucket NOT NULL ORDER BY content LIMIT ? OFFSET ?",
            (limit, offset),
        )
        return [_speaker(*row) for row in rows]

    def names(self, speakers: Sequence[int]) -> list[str]:
        rows = self._run(
            "SELECT content FROM json_each(?) AS wanted "
            "CROSS JOIN name_slots ON name_slots.id = wanted.value",
            (json.dumps(speakers),),
        )
        return [_unpadded(content) for (content,) in rows]

    def recordings(self, speaker: int) -> list[bytes]:
        rows = self._run(
            "SELECT content FROM recordings JOIN recording_slots USING (id) WHERE speaker = ? "
            "ORDER BY id",
            (speaker,),
        )
        return [content for (content,) in rows]

    def changes_after(self, revision: int) -> Iterator[list[tuple[int, int, bytes]]]:
        """Batches of (id, is enrolled, sketch)."""
        rows = self._run(
            "SELECT id, bucket NOT NULL, content "
            "FROM speakers JOIN sketch_slots USING (id) WHERE revision > ?",
            (revision,),
        )
        while batch := rows.fetchmany(_CHANGES_AT_ONCE):
            yield batch

    def put(self, name: str, content: Content, entry: Entry | None) -> int:
        """Make `content` all that is kept under `name`, whose present entry is `entry`."""
        now = int(time.time())
        if entry:
            speaker = entry.id
            self._erase_recordings(speaker)
        else:
            speaker = self._free_id("speakers", "bucket")
            self._run(
                "REPLACE INTO speakers (id, revision, bucket, created) VALUES (?, ?, ?, ?)",
                (speaker, self._next_revision(), _bucket(name), now),
            )
            self._fill("name_slots", speaker, _padded(name))
        self._run(
            "UPDATE speakers SET revision = ?, recordings = ?, seconds = ?, updated = ? "
            "WHERE id = ?",
            (self._next_revision(), len(content.recordings), content.seconds, now, speaker),
        )
        self._fill("sketch_slots", speaker, content.sketch)
        for recording in content.recordings:
            slot = self._free_id("recordings", "speaker")
            self._run("REPLACE INTO recordings VALUES (?, ?)", (slot, speaker))
            self._fill("recording_slots", slot, recording)
        return speaker

    def set_sketches(self, sketches: Mapping[int, bytes], size: int) -> None:
        """Replace them all. Emptying a table frees its pages whole, and those are zeroed."""
        self._run("DELETE FROM sketch_slots")
        for speaker in range(1, self.last_id() + 1):
            self._fill("sketch_slots", speaker, sketches.get(speaker, bytes(size)))

    def erase(self, speaker: int) -> None:
        self._erase_recordings(speaker)
        self._zero("name_slots", speaker)
        self._zero("sketch_slots", speaker)
        self._run(
            "REPLACE INTO speakers (id, revision) VALUES (?, ?)", (speaker, self._next_revision())
        )

    def _erase_recordings(self, speaker: int) -> None:
        slots = self._run("SELECT id FROM recordings WHERE speaker = ?", (speaker,)).fetchall()
        for (slot,) in slots:
            self._zero("recording_slots", slot)
        self._run("UPDATE recordings SET speaker = NULL WHERE speaker = ?", (speaker,))

    def _next_revision(self) -> int:
        # The clock keeps a restored copy from using a number again for other content.
        return max(self.revision() + 1, time.time_ns())

    def _free_id(self, table: str, owner: str) -> int:
        free = self._value(f"SELECT id FROM {table} WHERE {owner} IS NULL LIMIT 1")
        return int(free or self._value(f"SELECT coalesce(max(id), 0) + 1 FROM {table}"))

    def _fill(self, table: str, slot: int, content: bytes) -> None:
        if not self._run(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", (slot, content)).rowcount:
            with self._connection.blobopen(table, "content", slot) as blob:
                blob.write(content)

    def _zero(self, table: str, slot: int) -> None:
        with self._connection.blobopen(table, "content", slot) as blob:
            blob.write(bytes(len(blob)))

    def _value(self, query: str) -> Any:
        row = self._run(query).fetchone()
        return row[0] if row else None


def _bucket(name: str) -> int:
    return zlib.crc32(name.encode()) % _BUCKETS


def _padded(name: str) -> bytes:
    return name.encode().ljust(MOST_BYTES, b"\0")


def _unpadded(content: bytes) -> str:
    return content.rstrip(b"\0").decode()


def _speaker(name: bytes, recordings: int, seconds: float, *times: int) -> Speaker:
    created, updated = (datetime.fromtimestamp(moment, UTC).isoformat() for moment in times)
    return Speaker(_unpadded(name), recordings, round(seconds, 2), created, updated)
