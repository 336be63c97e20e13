"""Images whose bytes are cells of a Parquet file."""

import os
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from fewfit.errors import UnreadableImageError
from fewfit.extras import naming_extras
from fewfit.images.archives import ArchiveMember
from fewfit.images.stored import StoredImage

_BATCH_ROWS = 16
_BUFFER_BYTES = 1 << 20  # without a buffer, pyarrow reads a row group's whole column at once


@dataclass(frozen=True)
class ParquetImage(StoredImage):
    """Its name is `FILE#COLUMN=ROW`, with rows counted from 0."""

    file: Path | ArchiveMember
    column: str
    row: int

    def __str__(self) -> str:
        return f"{self.file}#{self.column}={self.row}"

    def load(self) -> bytes:
        status = (self.file if isinstance(self.file, Path) else self.file.archive).stat()
        identity = status.st_ino, status.st_mtime_ns, status.st_size, os.getpid()
        with _SPOOLS_LOCK:
            spool = _spool(self.file, self.column, identity)
        return spool.read(self.row)


def open_parquet(file: Path | ArchiveMember) -> Any:
    """A `pyarrow.parquet.ParquetFile` that reads no further ahead than it must."""
    with naming_extras(f"Reading {file}"):
        from pyarrow.parquet import ParquetFile
    opened = file if isinstance(file, Path) else file.open()[0]
    return ParquetFile(opened, buffer_size=_BUFFER_BYTES, pre_buffer=False)


class _Spool:
    """A column's cells, copied to a temporary file as far as they have been asked for.

    Parquet can only be read from the start of a row group, which may be the whole file. With the
    copy, any order of asking takes one pass.
    """

    def __init__(self, file: Path | ArchiveMember, column: str) -> None:
        self._cells = _cells(file, column)
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        self._ends = [0]
        self._lock = threading.Lock()

    def read(self, row: int) -> bytes:
        with self._lock:
            self._copy.seek(self._ends[-1])
            while len(self._ends) <= row + 1:
                if (cell := next(self._cells, None)) is None:
                    raise UnreadableImageError("the file is damaged, or has no such row")
                self._ends.append(self._ends[-1] + self._copy.write(cell))
            self._copy.seek(self._ends[row])
            return self._copy.read(self._ends[row + 1] - self._ends[row])

    def __del__(self) -> None:
        self._copy.close()


def _cells(file: Path | ArchiveMember, column: str) -> Iterator[bytes]:
    for batch in open_parquet(file).iter_batches(_BATCH_ROWS, columns=[column], use_threads=False):
        for cell in batch.column(0).to_pylist():
            yield (cell.get("bytes") if isinstance(cell, dict) else cell) or b""


_SPOOLS_LOCK = threading.Lock()


@lru_cache(maxsize=64)  # shards that may be read in turn; each holds two open files
def _spool(file: Path | ArchiveMember, column: str, identity: tuple[int, ...]) -> _Spool:
    return _Spool(file, column)
