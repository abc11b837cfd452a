"""Opens the database file: creates, checks and migrates it, and never replaces it."""

import os
import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from fleet.core.errors import FleetError
from fleet.store.schema import MIGRATIONS

RESERVE_BYTES = 2 * 1024 * 1024


class StorageError(FleetError):
    """The database could not be read or written. The transaction left no trace."""


def open_database(path: str, migrations: Sequence[str] = MIGRATIONS) -> sqlite3.Connection:
    try:
        if not os.path.lexists(path):
            _create(path, migrations)
        # History is left out, so that it does not slow a start.
        check_database(path, len(migrations), but="events")
        connection = sqlite3.connect(path, isolation_level=None, cached_statements=512)
        try:
            _prepare(connection, path, migrations)
        except BaseException:
            connection.close()
            raise
    except sqlite3.DatabaseError as error:
        raise explain(error, path) from None
    return connection


def check_database(path: str, newest: int = len(MIGRATIONS), *, but: str = "") -> int:
    """Return the schema's version, having read every table `but` one and written nothing."""
    if not os.path.isfile(path):
        raise _damaged(path, "it is no file, or a link to one that is missing")
    # SQLite would take an empty file for a new database, and delete the log beside it.
    if not os.path.getsize(path):
        raise _damaged(path, "it is empty")
    try:
        with closing(open_to_read(path)) as file:
            return _check(file, path, newest, but)
    except sqlite3.DatabaseError as error:
        raise explain(error, path) from None


def open_to_read(path: str) -> sqlite3.Connection:
    # A writer would fold the log into a damaged file, and a plain reader would create a log.
    mode = "mode=ro" if os.path.exists(f"{os.path.realpath(path)}-wal") else "immutable=1"
    return sqlite3.connect(f"{Path(path).absolute().as_uri()}?{mode}", uri=True)


def keep_reserve(path: str) -> None:
    """Set some room aside next to the database, if there is plenty."""
    reserve = Path(f"{path}.reserve")
    with suppress(OSError):
        if not reserve.exists() and _room_at(path) > 4 * RESERVE_BYTES:
            # Zeros would take no room on a disk that compresses.
            reserve.write_bytes(os.urandom(RESERVE_BYTES))


def draw_on_reserve(path: str) -> None:
    """Free that room if the disk is full, so that a start or a stop can be recorded."""
    with suppress(OSError):
        if _room_at(path) < RESERVE_BYTES:
            os.unlink(f"{path}.reserve")


def open_memory() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", isolation_level=None)
    _prepare(connection, ":memory:", MIGRATIONS)
    return connection


def explain(error: sqlite3.DatabaseError, path: str) -> StorageError:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return _damaged(path, str(error))
    return StorageError(
        f"Cannot write to {path}: {error}. If the disk is full, make room: "
        "nothing that was accepted is lost, and work goes on by itself."
    )


def _room_at(path: str) -> int:
    return shutil.disk_usage(os.path.dirname(path)).free


def _damaged(path: str, cause: str) -> StorageError:
    return StorageError(
        f"{path} is damaged ({cause}), and is left as it is. Restore it from a backup, "
        "salvage it with sqlite3's .recover, or move it away to start empty."
    )


def _create(path: str, migrations: Sequence[str]) -> None:
    # Built aside, so that an empty file at `path` always means damage.
    draft = path + ".new"
    for leftover in (draft, f"{draft}-wal", f"{draft}-shm", f"{path}-wal", f"{path}-shm"):
        with suppress(FileNotFoundError):
            os.unlink(leftover)
    os.close(os.open(draft, os.O_CREAT, 0o600))
    with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
        _prepare(connection, path, migrations)
    os.rename(draft, path)


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _check(connection: sqlite3.Connection, path: str, newest: int, but: str) -> int:
    if not (version := _version(connection)):
        raise _damaged(path, "it holds no Fleet tables")
    if version > newest:
        raise StorageError(
            f"{path} was written by a newer Fleet: its schema is version {version}, "
            f"and this Fleet knows {newest}. Upgrade Fleet."
        )
    tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != ?"
    for (table,) in connection.execute(tables, [but]).fetchall():
        (verdict,) = connection.execute(f'PRAGMA quick_check("{table}")').fetchone()
        if verdict != "ok":
            raise _damaged(path, verdict.splitlines()[-1])
    return version


def _prepare(connection: sqlite3.Connection, path: str, migrations: Sequence[str]) -> None:
    connection.executescript(
        """
        PRAGMA journal_mode = WAL;
        PRAGMA journal_size_limit = 16777216;
        PRAGMA synchronous = FULL;
        PRAGMA temp_store = MEMORY;
        PRAGMA foreign_keys = ON;
        """
    )
    version, newest = _version(connection), len(migrations)
    if version == newest:
        return
    # One transaction for all steps: after a failure, the earlier Fleet can still open the file.
    steps = ["BEGIN", *migrations[version:], f"PRAGMA user_version = {newest}", "COMMIT"]
    try:
        connection.executescript(";".join(steps))
    except sqlite3.DatabaseError as error:
        if not version:
            raise
        raise StorageError(
            f"Cannot upgrade {path} from schema version {version} to {newest}: {error}. "
            "It is left as it was, and the earlier Fleet can still use it."
        ) from None
