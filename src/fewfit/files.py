"""Our files: where they are kept, read with care, and written so that a kill loses nothing."""

import ctypes
import glob
import json
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from fewfit.errors import InputError

_STAGING = ".fewfit-partial"


def feature_cache_folder() -> Path:
    """Where features and decoded arrays are kept. All of it can be computed again."""
    return Path(os.environ.get("FEWFIT_CACHE") or _platform_cache() / "features").expanduser()


def store_folder() -> Path:
    """Where compiled networks and downloaded data sets are kept."""
    return Path(os.environ.get("FEWFIT_HOME") or _platform_cache() / "store").expanduser()


def _platform_cache() -> Path:
    return platformdirs.user_cache_path("fewfit", appauthor=False)


def inside(folder: Path, name: str) -> Path:
    """A file of a saved folder. A link that leads out of the folder is refused."""
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{path} is a link that leads out of {folder}. Put the file itself there.")
    if not path.is_file():
        raise InputError(f"{folder} is incomplete: it lacks {name}. Copy the whole folder again.")
    return path


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """The fields of a JSON record, less its `format`, which must be no later than `newest`."""
    try:
        record = json.loads(path.read_bytes())
        is_newer = record.pop("format") > newest
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged. Restore it from a copy, or make it again.") from error
    if is_newer:
        raise InputError(f"{path} was written by a newer fewfit. Upgrade fewfit to open it.")
    return record


def check_output(path: Path, is_ours: Callable[[Path], bool], kind: str) -> None:
    """Refuse a path that holds anything but an earlier output of this kind. Call before working."""
    blocker = next((parent for parent in path.absolute().parents if parent.exists()), None)
    if blocker and not blocker.is_dir():
        raise InputError(f"Cannot write {path}: {blocker} is a file. Choose another output path.")
    if blocker and not path.exists() and not os.access(blocker, os.W_OK):
        raise InputError(f"Cannot write {path}: {blocker} is read-only. Choose another folder.")
    if not path.exists() or is_ours(path):
        return
    empty = not any(path.iterdir()) if path.is_dir() else path.is_file() and not path.stat().st_size
    if not empty:
        raise InputError(
            f"{path} exists and is not a {kind} that fewfit wrote, so it is left as it is. "
            "Choose another output path, or remove it yourself."
        )


def check_outside(output: Path, *data: Path) -> None:
    """Refuse an output that would be written among the user's data."""
    for path in data:
        if output.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{output} lies inside the data, {path}. Choose a path outside it.")


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write. It takes the place of `path` when the block succeeds."""
    path = path.resolve()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    with _staging(path) as staged:
        yield staged
        _flush(staged)
        staged.replace(path)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill. It takes the place of `path` when the block succeeds."""
    path = path.resolve()
    with _staging(path) as staged:
        staged.mkdir()
        yield staged
        for file in staged.rglob("*"):
            if file.is_file():
                _flush(file)
        if not path.exists():
            staged.rename(path)
        elif not _exchange(staged, path):
            # Killed between these two renames, the earlier folder survives under this name.
            earlier = path.rename(path.with_name(f"{path.name}.earlier-{secrets.token_hex(4)}"))
            staged.rename(path)
            _remove(earlier)


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path)
    staged = path.with_name(f".{path.name}{_STAGING}-{os.getpid()}-{secrets.token_hex(4)}")
    try:
        yield staged
    finally:
        _remove(staged)


def _remove_abandoned(path: Path) -> None:
    for left in path.parent.glob(f".{glob.escape(path.name)}{_STAGING}-*-*"):
        import psutil

        if not psutil.pid_exists(int(left.name.rsplit("-", 2)[1])):
            _remove(left)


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
