"""Where an image lies, the same for a folder and for a zip."""

from collections.abc import Iterable

from fewfit.images.limits import MAX_TABLE_BYTES
from fewfit.images.sources import ArchiveMember, Location, Source, open_binary
from fewfit.inputs.imageset import ImageSet


def parts_of(source: Location) -> tuple[str, ...]:
    """The folders above an image and then its name. A zip counts as a folder, without `.zip`."""
    if isinstance(source, ArchiveMember):
        return (*source.archive.with_suffix("").parts, *source.member.split("/"))
    return source.parts


def text_of(file: Location) -> str:
    """A small text file that belongs to a data set; empty if it is not there."""
    if not file.is_file():
        return ""
    with open_binary(file, MAX_TABLE_BYTES) as stream:
        return stream.read().decode("utf-8-sig", errors="replace")


def image_set(rows: Iterable[tuple[Source, str]]) -> ImageSet:
    """Pairs of image and label, with no groups."""
    pairs = list(rows)
    sources, labels = tuple(row[0] for row in pairs), tuple(row[1] for row in pairs)
    return ImageSet(sources, labels, (None,) * len(pairs))
