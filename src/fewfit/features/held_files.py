"""A saved encoder's files, read and checked only when they are needed."""

import os
import threading
import weakref
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fewfit.errors import InputError
from fewfit.files import inside

# Smaller files cost next to nothing to check at once. Windows cannot replace an open file's folder.
_LEAST_DEFERRED_BYTES = 2**21 if os.name == "posix" else float("inf")


def checksum_of(name: str, data: bytes) -> int:
    """CRC-32. Git on Windows may change the line ends of JSON, which is no damage."""
    return zlib.crc32(data.replace(b"\r\n", b"\n") if name.endswith(".json") else data)


class HeldFiles(Mapping[str, bytes]):
    """Large files are held open, so that they outlive the folder that they came from."""

    def __init__(self, folder: Path, checksums: Mapping[Any, int]) -> None:
        self._folder, self._checksums, self._lock = folder, checksums, threading.Lock()
        self._open = {name: inside(folder, name).open("rb", buffering=0) for name in checksums}
        self.sizes = {name: os.fstat(file.fileno()).st_size for name, file in self._open.items()}
        self._small: dict[str, bytes] = {}
        for file in self._open.values():
            weakref.finalize(self, file.close)
        for name, size in self.sizes.items():
            if size < _LEAST_DEFERRED_BYTES:
                self._small[name] = self[name]
                self._open[name].close()

    def __getitem__(self, name: str) -> bytes:
        if name in self._small:
            return self._small[name]
        with self._lock:
            self._open[name].seek(0)
            data = self._open[name].read()
        if checksum_of(name, data) != self._checksums[name]:
            raise InputError(f"{self._folder / name} is damaged. Restore a copy, or fit again.")
        return data

    def __contains__(self, name: object) -> bool:
        return name in self._checksums

    def __iter__(self) -> Iterator[str]:
        return iter(self._checksums)

    def __len__(self) -> int:
        return len(self._checksums)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (list(self.items()),)
