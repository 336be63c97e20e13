"""Where an image lies, the same for a folder and for a zip."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from fewfit.images.imageset import ImageSet
from fewfit.images.sources import ArchiveMember, Source


def parts_of(source: Source) -> tuple[str, ...]:
    """The folders above an image and then its name. A zip counts as a folder, without `.zip`."""
    if isinstance(source, ArchiveMember):
        return (*source.archive.with_suffix("").parts, *source.member.split("/"))
    return source.parts if isinstance(source, Path) else ()


def folder_of(source: Source) -> Path | zipfile.Path:
    """The folder that holds an image file, from which to open the files beside it."""
    if isinstance(source, ArchiveMember):
        return zipfile.Path(source.archive, source.member).parent
    assert isinstance(source, Path)
    return source.parent


def image_set(rows: Iterable[tuple[Source, str]]) -> ImageSet:
    """Pairs of image and label, with no groups."""
    pairs = list(rows)
    sources, labels = tuple(row[0] for row in pairs), tuple(row[1] for row in pairs)
    return ImageSet(sources, labels, (None,) * len(pairs))
