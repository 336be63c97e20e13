"""Listing folders, on disk or in a zip, with a reason for all that is passed over."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fewfit.errors import InputError, UnreadableImageError
from fewfit.files import is_litter
from fewfit.images.archives import ArchiveMember, check_depth, open_archive
from fewfit.images.formats import PREFIX_BYTES, format_of, has_image_suffix
from fewfit.images.sources import Location, open_binary, reading, source_name
from fewfit.inputs.imageset import Skipped
from fewfit.inputs.outputs import output_kind

LINK_WITHIN = "a link to another part of the data"

# What programs keep for themselves. Nobody misses it, so it is not listed.
_HOUSEKEEPING = re.compile(
    r"\$recycle\.bin|lost\+found|system volume information|__pycache__|\.ipynb_checkpoints"
    r"|\.git.*|\.trash.*|~\$.*|\.~lock\..*|\.(.*\.)?fewfit-.*",
    re.IGNORECASE,
)
_SIDECARS = (".txt", ".xml", ".json")  # there may be one for each image: too many to look into
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar")


class Entries(NamedTuple):
    """What lies directly in a folder, sorted. A name takes a fraction of a path's memory."""

    folders: list[Location]
    names: list[str]  # of files
    left_out: list[Skipped]


class Scanner:
    """Lists each folder once."""

    def __init__(self) -> None:
        self._remember = True
        self._entries: dict[Location, Entries] = {}

    def entries(self, folder: Location) -> Entries:
        if folder not in self._entries:
            if not self._remember:
                self._entries.clear()
            self._entries[folder] = _entries(folder)
        return self._entries[folder]

    def forget(self) -> None:
        """From now on, hold one folder at a time."""
        self._remember = False

    def files(self, folder: Location, *suffixes: str) -> list[Location]:
        """The files directly in a folder whose names end in one of these, in any case."""
        names = self.entries(folder).names
        return [folder / name for name in names if name.lower().endswith(suffixes)]

    def folders(self, top: Location, root: Location | None = None) -> Iterator[Location]:
        """A folder and all below it, each before its subfolders.

        Links are followed, except to a folder that a scan of `root` reaches by its own name.
        """
        real_root = _real(root or top)
        pending, seen = [(top, _real(top), 0)], set()
        while pending:
            folder, real, depth = pending.pop()
            if depth and _is_link(folder):
                real = _real(folder)
                if _overlap(real, real_root):
                    continue
            if real in seen:
                continue
            seen.add(real)
            check_depth(root or top, depth)
            yield folder
            below = self.entries(folder).folders
            pending += [(child, real / child.name, depth + 1) for child in reversed(below)]

    def everything(self, top: Location) -> Iterator[Skipped | Location]:
        """Each file at any depth, and the reason for each thing that is passed over."""
        for folder in self.folders(top):
            below, names, left_out = self.entries(folder)
            yield from left_out
            if not (below or names or left_out) and folder is not top:
                yield Skipped(source_name(folder), "an empty folder")
            for link in filter(_is_link, below):
                if _overlap(_real(link), _real(top)):
                    yield Skipped(source_name(link), LINK_WITHIN)
            yield from (folder / name for name in names)

    def images(self, top: Location, root: Location | None = None) -> Iterator[Location]:
        """Images to any depth, a folder's own before its subfolders'."""
        for folder in self.folders(top, root):
            yield from filter(is_image, (folder / name for name in self.entries(folder).names))


def as_folder(location: Location, encoding: str | None = None) -> Location | None:
    """The folder that a location stands for, a zip's top included; None if it is not one."""
    if isinstance(location, ArchiveMember):
        folders = open_archive(location.archive, location.encoding).children
        return location if location.member in folders else None
    if os.path.isdir(location):  # noqa: PTH112 (Path's raises on a name that is too long)
        return location
    if location.suffix.lower() == ".zip" and location.is_file():
        return ArchiveMember(location, "", encoding)
    return None


def above(folder: Location) -> Location:
    """The folder that holds this one, which for `.` is not its `parent`."""
    return folder / ".." if folder.name in ("", "..") else folder.parent


def own_name(folder: Location) -> str:
    """A folder's name, also where it is given as `.`."""
    return folder.name if folder.name not in ("", "..") else _real(folder).name


def is_image(file: Location) -> bool:
    """Whether the name or else the first bytes are an image's. It may still be unreadable."""
    if has_image_suffix(name := file.name):
        return True
    if name.lower().endswith(_SIDECARS):
        return False
    try:
        with reading(), open_binary(file) as stream:
            return format_of(stream.read(PREFIX_BYTES)) is not None
    except UnreadableImageError:
        return False


def not_an_image(file: Location) -> Skipped:
    """A file that is left out, with the best reason that its name and start give."""
    name = file.name.lower()
    if name.endswith(_ARCHIVES):
        reason = "an archive, which is read only when it is given by name"
    elif not name.endswith(_SIDECARS) and (kind := output_kind(file)):
        reason = f"fewfit's own {kind}"
    else:
        reason = "not an image"
    return Skipped(source_name(file), reason)


def _real(folder: Location) -> Path:
    return folder.resolve() if isinstance(folder, Path) else Path(folder.member)


def _overlap(target: Path, top: Path) -> bool:
    if target.is_relative_to(top):
        return not any(part.startswith(".") for part in target.relative_to(top).parts)
    return top.is_relative_to(target)


def _entries(folder: Location) -> Entries:
    found = Entries([], [], [])
    for name, is_folder in sorted(_scan(folder)):
        if _HOUSEKEEPING.fullmatch(name) or is_litter(name):
            continue
        if name.startswith("."):
            reason = "hidden: its name starts with a dot"
        elif not is_folder:
            found.names.append(name)
            continue
        elif _leads_back(folder / name):
            reason = "a link to a folder that holds it"
        elif kind := output_kind(folder / name):
            reason = f"fewfit's own {kind}"
        else:
            found.folders.append(folder / name)
            continue
        found.left_out.append(Skipped(source_name(folder / name), reason))
    return found


def _is_link(folder: Location) -> bool:
    return isinstance(folder, Path) and os.path.islink(folder)  # noqa: PTH114


def _leads_back(folder: Location) -> bool:
    return _is_link(folder) and _real(folder.parent).is_relative_to(_real(folder))


def _scan(folder: Location) -> Iterator[tuple[str, bool]]:
    """Each name in a folder, and whether it is a folder."""
    if isinstance(folder, ArchiveMember):
        archive = open_archive(folder.archive, folder.encoding)
        for member in archive.children.get(folder.member, ()):
            yield member.rpartition("/")[2], member not in archive.files
        return
    try:
        with os.scandir(folder) as scan:
            for entry in scan:
                # os.path answers False for a link that leads round in a circle.
                yield entry.name, os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
    except OSError as error:
        raise InputError(
            f"Cannot list {folder}: {error.strerror}. Make it readable, or move it out of the data."
        ) from error
