"""Reading a zip in place. Nothing is unpacked, so a zip cannot write anywhere."""

import os
import posixpath
import unicodedata
import zipfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import IO

from fewfit.errors import InputError
from fewfit.images import limits
from fewfit.images.names import ENCODING_HINT, is_garbled

MAX_FOLDER_DEPTH = 64
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1  # flag bits of a member


@dataclass(frozen=True)
class ArchiveMember:
    """A file or folder in a zip. `member` has forward slashes, and is empty for the top."""

    archive: Path
    member: str
    encoding: str | None = field(default=None, compare=False)  # of names that are not Unicode

    @property
    def name(self) -> str:
        return posixpath.basename(self.member)

    @property
    def parent(self) -> "ArchiveMember":
        return replace(self, member=posixpath.dirname(self.member))

    def __truediv__(self, relative: str) -> "ArchiveMember":
        return ArchiveMember(self.archive, _normal(f"{self.member}/{relative}"), self.encoding)

    def __str__(self) -> str:
        return str(self.archive / self.member)

    def is_file(self) -> bool:
        return _normal(self.member) in open_archive(self.archive, self.encoding).files

    def open(self) -> tuple[IO[bytes], int]:
        """The member's stream, and its size in bytes."""
        return open_archive(self.archive, self.encoding).open(self.member)


class Archive:
    """An open zip that is within the limits, with its members indexed by folder."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        _check_count(path, _declared_count(path))
        self._zip = zipfile.ZipFile(path, metadata_encoding=encoding)
        check_unpacked(str(path), self._zip.infolist(), path.stat().st_size)
        self.files: dict[str, zipfile.ZipInfo] = {}
        self.children: dict[str, set[str]] = defaultdict(set)
        for info in self._zip.infolist():
            if info.flag_bits & _ENCRYPTED:
                raise InputError(f"{path} has a password. Unpack it, and give the folder.")
            name = _normal(info.filename if encoding else _spelling(path, info))
            check_depth(path, name.count("/"))
            if not info.filename.endswith(("/", "\\")):
                self.files[name] = info
            while name and name not in self.children[parent := posixpath.dirname(name)]:
                self.children[parent].add(name)
                name = parent

    def open(self, member: str) -> tuple[IO[bytes], int]:
        """A member's stream, and its size in bytes."""
        info = self.files.get(_normal(member))
        if info is None:
            raise FileNotFoundError(member)
        return self._zip.open(info), info.file_size


def open_archive(path: Path, encoding: str | None = None) -> Archive:
    """The zip at `path`, which stays open between calls and may be read on several threads."""
    try:
        status = path.stat()
        identity = status.st_ino, status.st_mtime_ns, status.st_size, os.getpid()
        return _cached(path, encoding, *identity)
    except UnicodeError as error:
        raise InputError(
            f"The names in {path} are not in {encoding or 'UTF-8'}. {ENCODING_HINT}"
        ) from error
    except (OSError, zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(
            f"{path} cannot be read as a zip ({error}). Copy or download it again."
        ) from error


@lru_cache(maxsize=8)
def _cached(path: Path, encoding: str | None, *identity: int) -> Archive:
    # The process id is in the key because a forked child would share the file's position.
    return Archive(path, encoding)


def check_unpacked(name: str, members: list[zipfile.ZipInfo], packed: int) -> None:
    """Refuse a zip by the sizes that it declares; zipfile never yields more than those."""
    unpacked = sum(info.file_size for info in members)
    padded = unpacked > max(limits.RATIO_APPLIES_FROM_BYTES, limits.MAX_ARCHIVE_RATIO * packed)
    if padded or unpacked > limits.MAX_ARCHIVE_BYTES:
        raise InputError(
            f"{name} would unpack to {unpacked / 1e9:,.1f} GB. The limit is "
            f"{limits.MAX_ARCHIVE_BYTES / 1e9:g} GB, and {limits.MAX_ARCHIVE_RATIO} times its own "
            "size. If you trust it, unpack it and give the folder."
        )


def check_depth(top: object, depth: int) -> None:
    """Refuse folders, on disk or in a zip, that are nested deeper than data ever is."""
    if depth > MAX_FOLDER_DEPTH:
        raise InputError(
            f"{top} has folders more than {MAX_FOLDER_DEPTH} deep. Look for one that was copied "
            "into itself."
        )


def _check_count(path: Path, count: int) -> None:
    if count > limits.MAX_ARCHIVE_MEMBERS:
        raise InputError(
            f"{path} holds {count:,} files, over the limit of {limits.MAX_ARCHIVE_MEMBERS:,}. "
            "Unpack it, and give the folder."
        )


def _declared_count(path: Path) -> int:
    """The count in the zip64 end record, which zipfile gives only after it has parsed them all."""
    with open(path, "rb") as file:
        file.seek(max(0, path.stat().st_size - 66_000))  # a comment of 64 KiB may follow
        tail = file.read()
    locator = tail.rfind(b"PK\x05\x06") - 20
    if locator < 56 or not tail.startswith(b"PK\x06\x06", locator - 56):
        return 0
    return int.from_bytes(tail[locator - 24 : locator - 16], "little")


def _spelling(path: Path, info: zipfile.ZipInfo) -> str:
    if not info.flag_bits & _UTF8_NAME:
        # macOS writes UTF-8 names without the flag that says so.
        with suppress(UnicodeError):
            return info.filename.encode("cp437").decode("utf-8")
        # Only a folder's name can become a class.
        if is_garbled(folder := posixpath.dirname(info.filename.replace("\\", "/"))):
            raise InputError(f"A folder's name in {path} reads as {folder!r}. {ENCODING_HINT}")
    return info.filename


def _normal(name: str) -> str:
    """Rooted first, so that no `..` or leading slash survives."""
    rooted = "/" + unicodedata.normalize("NFC", name).replace("\\", "/")
    return posixpath.normpath(rooted).lstrip("/")
