"""Listing folders, on disk or in a zip, without the clutter that systems and fewfit leave."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fewfit.errors import InputError, UnreadableImageError
from fewfit.images.archives import ArchiveMember, open_archive
from fewfit.images.formats import PREFIX_BYTES, format_of, has_image_suffix
from fewfit.images.sources import Location, open_binary, reading

_CLUTTER = {
    "$recycle.bin",
    "@eadir",
    "__macosx",
    "__pycache__",
    "desktop.ini",
    "lost+found",
    "system volume information",
    "thumbs.db",
}
# The files by which a model, a run and a comparison are known.
_OUTPUT_MARKS = ({"model.json"}, {"run.json"}, {"results.csv", "report.html"})


class Entries(NamedTuple):
    folders: list[Location]
    files: list[Location]


def as_folder(location: Location) -> Location | None:
    """The folder that a location stands for, a zip's top included; None if it is not one."""
    if isinstance(location, ArchiveMember):
        return location if location.member in open_archive(location.archive).children else None
    if os.path.isdir(location):  # noqa: PTH112 (Path's raises on a name that is too long)
        return location
    if location.suffix.lower() == ".zip" and location.is_file():
        return ArchiveMember(location, "")
    return None


def entries(folder: Location) -> Entries:
    """What lies directly in a folder, sorted by name."""
    folders, names = _listed(folder)
    return Entries(folders, [folder / name for name in names])


def is_image(file: Location) -> bool:
    """Whether the name or else the first bytes are an image's. It may still be unreadable."""
    if has_image_suffix(file.name):
        return True
    try:
        with reading(), open_binary(file) as stream:
            return format_of(stream.read(PREFIX_BYTES)) is not None
    except UnreadableImageError:
        return False


def walk(folder: Location, root: Location | None = None) -> Iterator[Location]:
    """Images to any depth, a folder's own before its subfolders'.

    Links are followed, except to a folder that a scan of `root` reaches by its own name.
    """
    top = root or folder
    real_top = top.resolve() if isinstance(top, Path) else Path()
    pending, seen = [folder], set()
    while pending:
        current = pending.pop()
        if isinstance(current, Path):
            real = current.resolve()
            detour = current is not folder and current.is_symlink() and _overlap(real, real_top)
            if detour or real in seen:
                continue
            seen.add(real)
        folders, names = _listed(current)
        yield from filter(is_image, (current / name for name in names))
        pending += reversed(folders)


def _overlap(target: Path, top: Path) -> bool:
    if target.is_relative_to(top):
        return not any(part.startswith(".") for part in target.relative_to(top).parts)
    return top.is_relative_to(target)


def _is_output(folder: Location) -> bool:
    # os.path answers False for a folder that may not be read; listing it then gives the message.
    holds = os.path.isfile if isinstance(folder, Path) else ArchiveMember.is_file
    return any(all(holds(folder / name) for name in marks) for marks in _OUTPUT_MARKS)  # type: ignore[arg-type]


def _listed(folder: Location) -> tuple[list[Location], list[str]]:
    """Subfolders, and the names of files: a name takes a fraction of a path's memory."""
    folders: list[str] = []
    files: list[str] = []
    for name, is_folder in _scan(folder):
        if not (name.startswith((".", "~$")) or name.lower() in _CLUTTER):
            (folders if is_folder else files).append(name)
    files.sort()
    return [folder / name for name in sorted(folders) if not _is_output(folder / name)], files


def _scan(folder: Location) -> Iterator[tuple[str, bool]]:
    """Each name in a folder, and whether it is a folder."""
    if isinstance(folder, ArchiveMember):
        archive = open_archive(folder.archive)
        for member in archive.children.get(folder.member, ()):
            yield member.rpartition("/")[2], member not in archive.files
        return
    try:
        with os.scandir(folder) as scan:
            for entry in scan:
                if not entry.is_symlink():
                    yield entry.name, entry.is_dir()
                elif not os.path.isdir(entry):  # noqa: PTH112
                    yield entry.name, False
                elif not folder.resolve().is_relative_to(Path(entry).resolve()):
                    yield entry.name, True
    except OSError as error:
        raise InputError(
            f"Cannot list {folder}: {error.strerror}. Make it readable, or move it out of the data."
        ) from error
