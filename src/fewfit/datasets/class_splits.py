"""Dividing classes into base, validation and novel ones, with no class on two sides."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations
from operator import add

from fewfit.datasets.class_lists import class_key, published_splits
from fewfit.errors import InputError
from fewfit.inputs.imageset import ImageSet

SPLITS = ("train", "val", "test")
# Enough classes for a 5-way episode.
_WAY = 5


def pooled(parts: Mapping[str, ImageSet]) -> ImageSet:
    return reduce(add, parts.values())


def divides_classes(parts: Mapping[str, ImageSet]) -> bool:
    """Whether the data's own splits divide its classes, and not the images of each class.

    Splits that have most classes in common divide images. Any smaller overlap is a leak.
    """
    if len(parts) < 2:
        return False
    overlaps = {
        (first, second): sorted(set(parts[first].classes) & set(parts[second].classes))
        for first, second in combinations(parts, 2)
    }
    everything = {name for part in parts.values() for name in part.classes}
    if 2 * len({name for names in overlaps.values() for name in names}) > len(everything):
        return False
    for (first, second), names in overlaps.items():
        if names:
            raise InputError(
                f"The {first} and {second} splits both have {listed(names)}. Base and novel "
                "classes must differ: keep each class in one split."
            )
    return True


def by_published_list(images: ImageSet, benchmark: str) -> dict[str, ImageSet]:
    """The benchmark's own splits. Classes that it does not list are left out."""
    published = published_splits(benchmark)
    return _divide(images, {c: published.get(class_key(benchmark, c)) for c in images.classes})


def by_seeded_draw(images: ImageSet, *, with_test: bool = True) -> dict[str, ImageSet]:
    """A fifth of the classes each for validation and test, and at least five.

    Under 15 classes there is no test split, and validation takes at most half. The draw depends
    on the names alone, so training and a later evaluation agree whatever their seeds.
    """
    order = sorted(images.classes, key=_draw)
    held = max(_WAY, len(order) // 5)
    test = held if with_test and len(order) >= 3 * _WAY else 0
    val = min(held, len(order) // 2)
    sides = ["test"] * test + ["val"] * val + ["train"] * (len(order) - test - val)
    return _divide(images, dict(zip(order, sides, strict=True)))


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name) for name in names[:most]) + more


def _draw(name: str) -> bytes:
    return hashlib.sha256(f"0 {name}".encode(errors="surrogatepass")).digest()


def _divide(images: ImageSet, split_of: Mapping[str, str | None]) -> dict[str, ImageSet]:
    rows = {
        split: [row for row, label in enumerate(images.labels) if split_of[label] == split]
        for split in SPLITS
    }
    return {split: images.subset(chosen) for split, chosen in rows.items() if chosen}
