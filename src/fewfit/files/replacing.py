"""Replacing a file or a folder in one step, so that a kill or a full disk loses nothing."""

import ctypes
import glob
import os
import platform
import secrets
import shutil
import stat
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fewfit.errors import InputError
from fewfit.files.locking import locked
from fewfit.files.outputs import contents

_STAGING = ".fewfit-partial"
_ABANDONED_SECONDS = 7 * 24 * 3600  # longer than any job goes without writing


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write. It takes the place and the permissions of `path` on success."""
    path = path.resolve()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    with _staging(path) as staged:
        if path.exists():
            staged.touch(0o600)
        yield staged
        _flush(staged)
        _copy_permissions(path, staged)
        staged.replace(path)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill. It takes the place and permissions of `path` on success."""
    path = path.resolve()
    with _staging(path) as staged:
        staged.mkdir()
        _copy_permissions(path, staged)  # now, since what is written inherits a group and ACLs
        yield staged
        for file in staged.rglob("*"):
            if _is_own_file(file):
                _flush(file)
        with locked(path):
            if not path.exists():
                staged.rename(path)
                return
            _copy_permissions_within(path, staged)
            if not _exchange(staged, path):
                # Killed between these two renames, the earlier folder survives under this name.
                earlier = path.rename(path.with_name(f"{path.name}.earlier-{secrets.token_hex(4)}"))
                staged.rename(path)
                _remove(earlier)


def _is_own_file(path: Path) -> bool:
    """Not a link of either kind, through which another file would be touched."""
    status = path.lstat()
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1


def _copy_permissions(earlier: Path, new: Path) -> None:
    """Owner, mode and access lists, as far as this user and the file system allow."""
    own = new.lstat()
    if not earlier.exists() or not (stat.S_ISDIR(own.st_mode) or _is_own_file(new)):
        return
    if sys.platform != "win32":
        status = earlier.stat()
        for owner in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, *owner)
    with suppress(OSError):
        shutil.copystat(earlier, new)
        os.utime(new, ns=(own.st_atime_ns, own.st_mtime_ns))


def _copy_permissions_within(earlier: Path, new: Path) -> None:
    """A file with a new name may hold what any earlier one did, so it is as private as any."""
    files = [file for name in contents(earlier) if (file := earlier / name).is_file()]
    shared = stat.S_IRWXG | stat.S_IRWXO
    most_private = min(files, key=lambda file: file.stat().st_mode & shared, default=None)
    for name in contents(new):
        if (earlier / name).exists():
            _copy_permissions(earlier / name, new / name)
        elif most_private and (new / name).is_file():
            _copy_permissions(most_private, new / name)


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    start = f".{path.name}{_STAGING}."
    for left in path.parent.glob(f"{glob.escape(start)}*"):
        with suppress(OSError, ValueError):
            if _is_abandoned(left):
                _remove(left)
    staged = path.with_name(f"{start}{_machine()}.{os.getpid()}.{secrets.token_hex(4)}")
    try:
        yield staged
    finally:
        _remove(staged)


def _machine() -> str:
    """Names the set of processes that this one can see. Containers on one host each have one."""
    processes = Path("/proc/self/ns/pid")
    namespace = processes.stat().st_ino if processes.exists() else 0
    return f"{zlib.crc32(ascii((platform.node(), namespace)).encode()):08x}"


def _is_abandoned(staged: Path) -> bool:
    import psutil

    _, machine, process, _ = staged.name.rsplit(".", 3)
    if machine == _machine():
        return not psutil.pid_exists(int(process))
    written = max(each.lstat().st_mtime for each in (staged, *staged.rglob("*")))
    return time.time() - written > _ABANDONED_SECONDS


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


def _flush(path: Path) -> None:
    with open(path, "rb+") as file:
        os.fsync(file.fileno())


def _exchange(first: Path, second: Path) -> bool:
    """Swap two paths in one step, where the system and the file system can."""
    if sys.platform == "win32":
        return False
    libc, one, two = ctypes.CDLL(None), os.fsencode(first), os.fsencode(second)
    at_cwd, swap = -100, 2
    if hasattr(libc, "renameat2"):
        return libc.renameat2(at_cwd, one, at_cwd, two, swap) == 0
    return hasattr(libc, "renamex_np") and libc.renamex_np(one, two, swap) == 0
