"""Features by image content and network, shared between processes and bounded in size."""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from fewfit.errors import InputError
from fewfit.files import feature_cache_folder
from fewfit.progress import log

# The number is the format. It also changes when decoding would give other pixels.
FILE = "features-1.sqlite"
_DEFAULT_MB = 2000
_REFRESH_SECONDS = 3600
# Not WAL, whose shared memory does not reach the other machines that share a home folder.
# Nothing waits for the disk: an entry that a power cut spoils fails its checksum.
_SETUP = """
    PRAGMA journal_mode = TRUNCATE;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS features (
        key TEXT NOT NULL UNIQUE, used REAL NOT NULL, checksum INTEGER NOT NULL, data BLOB NOT NULL
    );
    CREATE INDEX IF NOT EXISTS by_use ON features (used);
"""
_BYTES_USED = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DROP_OLDEST = """
    DELETE FROM features
    WHERE rowid = (SELECT rowid FROM features WHERE used < ? ORDER BY used LIMIT 1)
"""


class FeatureCache:
    """Safe on threads. A cache that is damaged, full or read-only costs time and nothing else.

    One job never evicts what it has itself used. If it did, a job that is larger than the cache
    would write without end, and on a rerun lose each entry just before it was needed.
    """

    def __init__(self) -> None:
        self._path = feature_cache_folder() / FILE
        self._limit = _limit_bytes()
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._failures = 0
        self._kept_since, self._full = time.time(), False

    def get(self, key: str) -> np.ndarray | None:
        with self._guarded():
            if database := self._connect():
                query = "SELECT used, checksum, data FROM features WHERE key = ?"
                used, checksum, data = database.execute(query, (key,)).fetchone() or (0, 0, None)
                if isinstance(data, bytes) and checksum == _checksum(key, data):
                    if time.time() - used > _REFRESH_SECONDS:
                        update = "UPDATE features SET used = ? WHERE key = ?"
                        database.execute(update, (time.time(), key))
                    else:
                        self._kept_since = min(self._kept_since, used)
                    return np.frombuffer(data, "<f4")
        return None

    def put(self, key: str, features: np.ndarray) -> None:
        data = features.astype("<f4").tobytes()
        with self._guarded():
            if not self._full and (database := self._connect()):
                row = (key, time.time(), _checksum(key, data), data)
                database.execute("INSERT OR REPLACE INTO features VALUES (?, ?, ?, ?)", row)
                while database.execute(_BYTES_USED).fetchone()[0] > self._limit:
                    if not database.execute(_DROP_OLDEST, (self._kept_since,)).rowcount:
                        database.execute("DELETE FROM features WHERE key = ?", (key,))
                        self._full = True
                        break

    def close(self) -> None:
        database, self._database = self._database, None
        if database:
            with suppress(sqlite3.Error):
                database.close()

    def _connect(self) -> sqlite3.Connection | None:
        if self._database is None and self._limit and self._failures < 3:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(
                self._path, isolation_level=None, check_same_thread=False
            )
            self._database.executescript(_SETUP)
        return self._database

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                self.close()
                self._failures += 1
                if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                    for ending in ("", "-journal", "-wal", "-shm"):
                        with suppress(OSError):
                            self._path.with_name(FILE + ending).unlink()
                if self._failures == 3:
                    log.info("Going on without the feature cache %s: %s", self._path, error)


def _checksum(key: str, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(key.encode()))


def _limit_bytes() -> float:
    text = os.environ.get("FEWFIT_CACHE_MB") or _DEFAULT_MB
    try:
        return max(0.0, float(text)) * 1e6
    except ValueError:
        raise InputError(f"FEWFIT_CACHE_MB is {text!r}. Set it to a number of MB.") from None
