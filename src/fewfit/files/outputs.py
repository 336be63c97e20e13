"""Whether an output may be written at a path."""

import os
import re
from collections.abc import Callable
from pathlib import Path, PurePath

from fewfit.errors import InputError

_LITTER = re.compile(
    r"\.DS_Store|\._.*|\.localized|\.AppleDouble|Icon\r|__MACOSX"  # macOS
    r"|(eh)?thumbs\.db|desktop\.ini|.*[:\uf03a](Zone\.Identifier|encryptable)"  # Windows, WSL
    r"|\.directory|\.nfs[0-9a-f]{8,}|\.fuse_hidden[0-9a-f]+|@eaDir",  # KDE, mounts, Synology
    re.IGNORECASE,
)


def is_litter(path: str | PurePath) -> bool:
    """Whether a name, or a relative path, is one that operating systems leave in folders."""
    return any(map(_LITTER.fullmatch, PurePath(path).parts))


def contents(folder: Path) -> list[str]:
    """The relative path of every file and folder in `folder`, litter aside."""
    paths = (path.relative_to(folder) for path in folder.rglob("*"))
    return sorted(path.as_posix() for path in paths if not is_litter(path))


def check_output(path: Path, is_ours: Callable[[Path], bool], kind: str) -> None:
    """Refuse a path that holds anything but an earlier output of this kind. Call before working."""
    nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
    if nearest != path and not nearest.is_dir():
        raise InputError(f"Cannot write {path}: {nearest} is a file. Choose another output path.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {path}: {nearest} is read-only. Choose another path.")
    if path.exists() and not _is_empty(path) and not is_ours(path):
        raise InputError(
            f"{path} exists and is not a {kind} that fewfit wrote, so it is left as it is. "
            "Choose another output path, or remove it yourself."
        )


def _is_empty(path: Path) -> bool:
    if path.is_dir():
        return all(is_litter(each.name) for each in path.iterdir())
    return path.is_file() and not path.stat().st_size


def check_outside(output: Path, *data: Path) -> None:
    """Refuse an output that would be written among the user's data."""
    for path in data:
        if output.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{output} lies inside the data, {path}. Choose a path outside it.")
