"""Any form of labelled data as image sets. Files are listed; nothing is decoded."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from fewfit.errors import InputError
from fewfit.images.arrays import as_array, unstack
from fewfit.images.names import check_spellings, class_name
from fewfit.images.sources import Location, as_source
from fewfit.inputs.columns import read_table
from fewfit.inputs.folders import LAYOUT_HINT, list_folder
from fewfit.inputs.imageset import ImageSet, Skipped
from fewfit.inputs.listing import Example, Listing
from fewfit.inputs.options import AS_FOUND, ReadingOptions
from fewfit.inputs.scanning import as_folder
from fewfit.inputs.tables import is_table, list_table


@dataclass(frozen=True)
class LabelledData:
    """Data without splits is all `train`. With only `val` or `test`, `train` is empty."""

    train: ImageSet
    val: ImageSet | None = None
    test: ImageSet | None = None
    skipped: tuple[Skipped, ...] = ()
    # For each table: its path, the columns that were taken, and those that were not.
    tables: tuple[dict[str, Any], ...] = ()
    # By `source_name`, the images whose label is from a table that `predict` wrote: True where it
    # is still the model's, None where the table is too old to tell.
    guesses: Mapping[str, bool | None] = field(default_factory=dict)

    def to_learn(self) -> ImageSet:
        """All but the test split."""
        images = self.train + (self.val or ImageSet())
        if not images:
            raise InputError(
                "The data has only test images. Put some in a `train` folder beside them."
            )
        return images


def read_labelled(
    data: Any,
    labels: Iterable[Any] | None = None,
    groups: Iterable[Any] | None = None,
    options: ReadingOptions = AS_FOUND,
) -> LabelledData:
    """Read a folder, a table or a zip; or a sequence or array of images with their labels."""
    is_path = isinstance(data, str | os.PathLike | Location)
    location = as_source(data, options.encoding) if is_path else None
    if isinstance(location, Location):
        if labels is not None or groups is not None:
            raise InputError(
                f"{location} is one path, and brings its own labels and groups. "
                "Pass `labels` and `groups` only with a list of images."
            )
        listing, where = _list_location(location), str(location)
    else:
        listing, where = _list_sequence(data, labels, groups), "the given labels"
    check_spellings((example.label for example in listing.examples), where)
    examples = listing.with_copies_grouped().examples
    train, val, test = (
        ImageSet(*zip(*(e[:3] for e in examples if e.split == split), strict=True))
        for split in ("train", "val", "test")
    )
    return LabelledData(train, val or None, test or None, tuple(listing.skipped))


def _list_location(location: Location) -> Listing:
    listing = Listing()
    if folder := as_folder(location):
        list_folder(folder, listing)
    elif not location.is_file():
        raise InputError(f"{location} does not exist. Check the path.")
    elif is_table(location) or location.name.lower().endswith(".txt"):
        list_table(read_table(location), listing)
    else:
        raise InputError(
            f"{location} is not a folder, a .zip, or a .csv, .tsv or .xlsx table. {LAYOUT_HINT}"
        )
    if not listing.examples:
        fault = "has images but no class folders" if listing.skipped else "has no images"
        raise InputError(f"{location} {fault}. {LAYOUT_HINT}")
    return listing


def _list_sequence(
    data: Any, labels: Iterable[Any] | None, groups: Iterable[Any] | None
) -> Listing:
    if isinstance(data, bytes | Image.Image | Mapping) or not isinstance(data, Iterable):
        raise InputError(
            f"A {type(data).__name__} is not labelled data. Give a folder, a table, a zip, "
            "or a list of images with `labels`."
        )
    if labels is None:
        raise InputError("A list or array of images needs `labels`, one for each image.")
    names = _texts(labels, "labels")
    images = unstack(data, len(names)) if hasattr(data, "__array__") else list(data)
    declared = [None] * len(images) if groups is None else _texts(groups, "groups")
    for role, values in (("labels", names), ("groups", declared)):
        if len(values) != len(images):
            raise InputError(
                f"There are {len(images)} images but {len(values)} {role}. Give one for each image."
            )
    if not images:
        raise InputError("The list holds no images. Give at least one for each class.")
    listing = Listing()
    for position, (image, name, group) in enumerate(zip(images, names, declared, strict=True)):
        if name is None:
            raise InputError(f"The image at index {position} has no label. Label it or remove it.")
        listing.examples.append(Example(as_source(image), name, group))
    return listing


def _texts(values: Any, role: str) -> list[str | None]:
    """Each value as a name; None for None, NaN and blanks."""
    if hasattr(values, "__array__"):
        array = as_array(values)
        values = (array[:, 0] if array.shape[1:] == (1,) else array).tolist()
    if isinstance(values, str | bytes | Mapping | set) or not isinstance(values, Iterable):
        raise InputError(f"`{role}` must be a list with one value for each image.")
    texts = []
    for value in values:
        value = as_array(value).tolist() if hasattr(value, "__array__") else value
        if isinstance(value, list | tuple | set):
            raise InputError(f"`{role}` holds {value!r}. Give a single value for each image.")
        missing = value is None or str(value) == "<NA>" or value != value
        texts.append(None if missing else class_name(value) or None)
    return texts
