"""What the readers of folders, tables and sequences all produce."""

import hashlib
import os
import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

from fewfit.images.boxes import Box, photo_of
from fewfit.images.names import class_name
from fewfit.images.sources import Location, Source, hash_of, source_name
from fewfit.inputs.imageset import Skipped
from fewfit.inputs.records import LabelTable
from fewfit.progress import log

COPY_MARK = ".fewfit-copy-"
_MOST_NAMED = 12


class Example(NamedTuple):
    source: Source
    label: str
    group: str | None = None
    split: str = "train"
    guess: bool | None = False


@dataclass
class Listing:
    """Labelled images, left-out files and the tables that were read, as they are found."""

    examples: list[Example] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    tables: list[LabelTable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def skip(self, source: Source, reason: str) -> None:
        self.skipped.append(Skipped(source_name(source), reason))

    def extend(self, other: "Listing") -> None:
        self.examples += other.examples
        self.skipped += other.skipped
        self.tables += other.tables
        self.notes += other.notes

    def known(self) -> set[object]:
        """The `key_of` each file that is used, or is listed as left out."""
        files = [file for table in self.tables for file in (table.location, *table.files) if file]
        photos = [photo_of(example.source) for example in self.examples]
        return {*map(key_of, files + photos), *(_name_key(each.path) for each in self.skipped)}

    def grouped(self) -> list[Example]:
        """A photo's boxes or augmented copies get one group, which joins any that they declare.

        Its boxes also come to follow one another, so that it is decoded once.
        """
        families = _families([example.source for example in self.examples])
        if not any(families):
            return self.examples
        joined: dict[str | None, str | None] = {}

        def final(group: str | None) -> str | None:
            while group in joined:
                group = joined[group]
            return group

        for family, example in zip(families, self.examples, strict=True):
            if family and example.group and final(family) != final(example.group):
                joined[final(family)] = final(example.group)
        by_photo: dict[object, list[Example]] = {}
        for at, (family, example) in enumerate(zip(families, self.examples, strict=True)):
            is_box = isinstance(example.source, Box) and self.tables  # a list keeps its order
            grouped = example._replace(group=final(family or example.group))
            by_photo.setdefault(family if is_box else at, []).append(grouped)
        return [example for examples in by_photo.values() for example in examples]


def key_of(source: Source) -> object:
    """Equal for two sources that name one image."""
    if isinstance(source, Box):
        return key_of(source.photo), source.fragment
    return _name_key(name) if (name := source_name(source)) else id(source)


def say_what_was_read(table: LabelTable) -> None:
    roles = "; ".join(
        f"{role}: {_some(titles.split(', '))}" for role, titles in table.columns.items()
    )
    kind = "" if table.format == "table" else f", as {table.format}"
    what = "boxes" if table.has_boxes else "images"
    log.info(
        "Reading %s from %s%s%s.",
        what,
        table.location or "the table",
        kind,
        roles and f" ({roles})",
    )
    if table.unused:
        hint = " If one tells which images belong together, name it with --group-column."
        is_asked = table.has_labels and "group" not in table.columns
        log.info("Not used: %s.%s", _some(list(table.unused)), hint if is_asked else "")


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _name_key(name: str) -> str:
    return unicodedata.normalize("NFC", os.path.abspath(name))  # noqa: PTH100


def _families(sources: list[Source]) -> list[str | None]:
    """A name that a photo shares with its boxes or copies. Models store it, so it is a hash."""
    boxed = {key_of(s.photo): s.photo for s in sources if isinstance(s, Box)}
    photos = {key: f"photo-{hash_of(photo)[:16]}" for key, photo in boxed.items()}
    copied = {_original(s) for s in sources if isinstance(s, Location) and COPY_MARK in s.name}
    families = [photos.get(key_of(photo_of(s))) if photos else None for s in sources]
    for at, source in enumerate(sources if copied else ()):
        if isinstance(source, Location) and (original := _original(source)) in copied:
            families[at] = original
    return families


def _original(file: Location) -> str:
    stem, mark, _ = file.name.partition(COPY_MARK)
    stem = stem if mark else os.path.splitext(stem)[0]  # noqa: PTH122
    path = os.path.abspath(f"{file.parent}/{stem}")  # noqa: PTH100
    return "copies-" + hashlib.sha256(class_name(path).encode()).hexdigest()[:16]
