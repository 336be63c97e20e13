"""What the readers of folders, tables and sequences all produce."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fewfit.images.names import class_name
from fewfit.images.sources import Location, Source, source_name
from fewfit.inputs.imageset import Skipped

COPY_MARK = ".fewfit-copy-"


class Example(NamedTuple):
    source: Source
    label: str
    group: str | None = None
    split: str = "train"


@dataclass
class Listing:
    """Labelled images and left-out files, as they are found."""

    examples: list[Example] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def skip(self, source: Source, reason: str) -> None:
        self.skipped.append(Skipped(source_name(source), reason))

    def with_copies_grouped(self) -> "Listing":
        """Give each augmented copy and its original one group, joining any that they declare."""
        if not any(COPY_MARK in source_name(example.source) for example in self.examples):
            return self
        families = [_family(example.source) for example in self.examples]
        copied = {
            family
            for family, example in zip(families, self.examples, strict=True)
            if COPY_MARK in getattr(example.source, "name", "")
        }
        joined: dict[str | None, str | None] = {}

        def final(group: str | None) -> str | None:
            while group in joined:
                group = joined[group]
            return group

        groups = []
        for family, example in zip(families, self.examples, strict=True):
            if family in copied and example.group and final(family) != final(example.group):
                joined[final(family)] = final(example.group)
            groups.append(family if family in copied else example.group)
        examples = [e._replace(group=final(g)) for e, g in zip(self.examples, groups, strict=True)]
        return replace(self, examples=examples)


def _family(source: Source) -> str | None:
    """A name shared by a file and its copies. It is a hash because models store their groups."""
    if not isinstance(source, Location):
        return None
    stem, mark, _ = source.name.partition(COPY_MARK)
    stem = stem if mark else os.path.splitext(stem)[0]  # noqa: PTH122
    path = os.path.abspath(f"{source.parent}/{stem}")  # noqa: PTH100
    return "copies-" + hashlib.sha256(class_name(path).encode()).hexdigest()[:16]
