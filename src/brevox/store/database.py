"""The store's file: its format, its transactions, and SQLite's errors in plain words.

It uses a rollback journal, not a write-ahead log. The store is then one file at rest, no old
page outlives a commit, and reading needs no free space.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from urllib.parse import quote

from brevox.store.errors import StoreBusy, StoreError, StoreFull
from brevox.store.tables import SCHEMA, Tables

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"brvx")
BUSY_SECONDS = 20.0

_PAGE_BYTES = 16384
# A quota or a limit on file size comes as a failed write, and some file systems report a full
# disk only when asked to flush.
_NO_ROOM = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_FSYNC}


@contextmanager
def reading(path: Path) -> Iterator[Tables | None]:
    """One consistent view, or None if no store has been made. Writers wait, so be brief."""
    if not path.exists():
        yield None
        return
    with _connected(path) as connection:
        connection.execute("BEGIN")
        yield Tables(connection) if _holds_store(connection, path) else None


@contextmanager
def writing(path: Path) -> Iterator[Tables]:
    """Changes that are all on the disk when the block ends, or else all absent."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    with _connected(path) as connection:
        if path.stat().st_size == 0:
            # SQLite gives its journal the permissions of this file.
            path.chmod(0o600)
        connection.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        connection.execute("PRAGMA synchronous = EXTRA")
        connection.execute("PRAGMA fullfsync = ON")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("BEGIN IMMEDIATE")
        if not _holds_store(connection, path):
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            for statement in SCHEMA:
                connection.execute(statement)
        yield Tables(connection)
        # Tables without even a model in them would not be a store.
        connection.execute("COMMIT" if connection.total_changes else "ROLLBACK")


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection costs a fraction of a millisecond, so threads never share one."""
    if path.is_dir():
        raise StoreError(f"{path} is a folder; name the store's file")
    try:
        db = sqlite3.connect(address(path), timeout=BUSY_SECONDS, isolation_level=None, uri=True)
        with closing(db):
            db.execute("PRAGMA temp_store = MEMORY")
            yield db
    except sqlite3.DatabaseError as error:
        raise _explained(error, path) from error


def address(path: PurePath) -> str:
    """Opens the file without creating it. `as_uri` would name the host of a Windows share,
    which SQLite refuses."""
    return f"file:{quote(bytes(path), safe='')}?mode=rw"


def _holds_store(connection: sqlite3.Connection, path: Path) -> bool:
    application, version, tables = (
        connection.execute(query).fetchone()[0]
        for query in ("PRAGMA application_id", "PRAGMA user_version", "PRAGMA schema_version")
    )
    # SQLite takes a file of one byte for an empty database.
    if not (application or version or tables) and path.stat().st_size != 1:
        return False
    if application != APPLICATION_ID:
        raise _not_a_store(path)
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format version {version}, and this brevox reads up to {FORMAT_VERSION}; "
            "upgrade brevox"
        )
    return True


def _not_a_store(path: Path) -> StoreError:
    return StoreError(f"{path} is not a brevox speaker store; name another file")


def _explained(error: sqlite3.DatabaseError, path: Path) -> StoreError:
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
    if code in _NO_ROOM:
        return StoreFull(
            f"{path} could not be written, as its disk is full or failing; "
            "nothing was changed, so free some space and try again"
        )
    match code & 0xFF:
        case sqlite3.SQLITE_BUSY:
            return StoreBusy(f"another process has held {path} for {BUSY_SECONDS:g} s; try again")
        case sqlite3.SQLITE_NOTADB:
            return _not_a_store(path)
        case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
            return StoreError(
                f"{path}: {error}; check that you may write the file and its folder, "
                "and that the disk has room"
            )
    return StoreError(f"{path} is damaged ({error}); restore it from a copy or an export")
