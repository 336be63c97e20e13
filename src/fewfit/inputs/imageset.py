"""Labelled images, listed but not decoded."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from fewfit.images.sources import Source


@dataclass(frozen=True)
class Skipped:
    """A file that was left out, and why."""

    path: str
    reason: str


@dataclass(frozen=True)
class ImageSet:
    """Images with their labels and declared groups. A group is never split between folds."""

    sources: tuple[Source, ...] = ()
    labels: tuple[str, ...] = ()
    groups: tuple[str | None, ...] = ()

    def __post_init__(self) -> None:
        if not len(self.sources) == len(self.labels) == len(self.groups):
            raise ValueError("An ImageSet needs one label and one group for each source.")

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.labels)))

    def __len__(self) -> int:
        return len(self.sources)

    def __add__(self, other: "ImageSet") -> "ImageSet":
        return ImageSet(
            self.sources + other.sources, self.labels + other.labels, self.groups + other.groups
        )

    def subset(self, indices: Iterable[int]) -> "ImageSet":
        """The images at these positions, in this order."""
        rows = [(self.sources[i], self.labels[i], self.groups[i]) for i in indices]
        return ImageSet(*zip(*rows, strict=True))
