"""Images decoded once into a uint8 array, and kept on disk for the next run.

An entry is the array's bytes and then their CRC-32. Its name is a hash of all that decides them.
"""

import hashlib
import math
import os
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import PIL

from fewfit.errors import InputError, UnreadableImageError
from fewfit.files import feature_cache_folder, replacing_file
from fewfit.hardware import cores
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import ArchiveMember, Source, content_hash, source_name
from fewfit.progress import log, progress

FORMAT_VERSION = 1
# Room for tiered-ImageNet: some 780,000 images of 21 kB.
MAX_CACHE_BYTES = 20 * 10**9
MAP_ABOVE_BYTES = 128 * 2**20
_CHUNK = 512
_CRC_BYTES = 4


def decoded_array(sources: Sequence[Source], preprocessing: Preprocessing) -> np.ndarray:
    """uint8 [n, size, size, 3], memory-mapped when large. Writing to it never reaches the disk."""
    shape = (len(sources), preprocessing.size, preprocessing.size, 3)
    entry = feature_cache_folder() / "arrays" / f"{_key(sources, preprocessing)}.pixels"
    pixels = _read(entry, shape)
    if pixels is None:
        try:
            _make_room(entry.parent, math.prod(shape))
            _write(entry, _decode_chunks(sources, preprocessing))
            pixels = _read(entry, shape)
        except OSError as error:
            log.info("The decoded images cannot be cached (%s), so they stay in memory.", error)
    if pixels is None:
        pixels = np.empty(shape, np.uint8)
        for number, chunk in enumerate(_decode_chunks(sources, preprocessing)):
            pixels[number * _CHUNK : (number + 1) * _CHUNK] = chunk
    return pixels


def file_stamp(path: Path) -> str:
    """Changes when the file does. The change time catches an edit that restores the date."""
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _key(sources: Sequence[Source], preprocessing: Preprocessing) -> str:
    settings = preprocessing.model_dump_json(exclude={"mean", "std"})
    decoder = f"{version('fewfit')} {PIL.__version__}"
    digest = hashlib.sha256(f"{FORMAT_VERSION} {decoder} {settings}".encode())
    archive_stamp = cache(file_stamp)
    for source in sources:
        try:
            if isinstance(source, Path):
                identity = f"{source.name} {file_stamp(source)}"
            elif isinstance(source, ArchiveMember):
                identity = f"{source.member} {archive_stamp(source.archive)}"
            else:
                identity = content_hash(source)
        except OSError as error:
            raise _unreadable(source, error.strerror) from error
        digest.update(os.fsencode(identity) + b"\0")
    return digest.hexdigest()[:32]


def _read(entry: Path, shape: tuple[int, ...]) -> np.ndarray | None:
    size = math.prod(shape)
    try:
        if entry.stat().st_size != size + _CRC_BYTES:
            return None
        large = size > MAP_ABOVE_BYTES
        stored = np.memmap(entry, np.uint8, "c") if large else np.fromfile(entry, np.uint8)
    except OSError:
        return None
    if zlib.crc32(stored[:size].data).to_bytes(_CRC_BYTES) != stored[size:].tobytes():
        return None
    with suppress(OSError):
        os.utime(entry)  # The date of an entry is that of its last use.
    return stored[:size].reshape(shape)


def _write(entry: Path, chunks: Iterator[np.ndarray]) -> None:
    checksum = 0
    with replacing_file(entry) as staged, open(staged, "wb") as file:
        for chunk in chunks:
            file.write(chunk.data)
            checksum = zlib.crc32(chunk.data, checksum)
        file.write(checksum.to_bytes(_CRC_BYTES))


def _make_room(folder: Path, needed: int) -> None:
    entries = []
    for path in folder.glob("*.pixels*"):  # Also what a killed run left half written.
        with suppress(OSError):
            entries.append((path.stat().st_mtime_ns, path.stat().st_size, path))
    for _, size, path in sorted(entries, reverse=True):
        needed += size
        if needed > MAX_CACHE_BYTES:
            with suppress(OSError):
                path.unlink()


def _decode_chunks(sources: Sequence[Source], preprocessing: Preprocessing) -> Iterator[np.ndarray]:
    one = partial(_decode, preprocessing=preprocessing)
    with ThreadPoolExecutor(cores()) as pool, progress("Decoding", len(sources)) as advance:
        for start in range(0, len(sources), _CHUNK):
            chunk = np.stack(list(pool.map(one, sources[start : start + _CHUNK])))
            yield np.ascontiguousarray(chunk)
            advance(len(chunk))


def _decode(source: Source, preprocessing: Preprocessing) -> np.ndarray:
    try:
        return decode(source, preprocessing)
    except UnreadableImageError as error:
        raise _unreadable(source, error) from error


def _unreadable(source: Source, reason: object) -> InputError:
    name = source_name(source) or "an image"
    return InputError(f"Cannot read {name}: {reason}. Replace it, or take it out of the data.")
