"""A list or an array of images, with their labels beside it."""

from collections.abc import Iterable, Mapping
from typing import Any

from PIL import Image

from fewfit.errors import InputError
from fewfit.images.arrays import as_array, unstack
from fewfit.images.names import class_name
from fewfit.images.sources import as_source
from fewfit.inputs.listing import Example, Listing
from fewfit.inputs.records import text_of


def list_sequence(
    data: Any, labels: Iterable[Any] | None, groups: Iterable[Any] | None, split: str
) -> Listing:
    if isinstance(data, bytes | Image.Image | Mapping) or not isinstance(data, Iterable):
        raise InputError(
            f"A {type(data).__name__} is not labelled data. Give a folder, a table, a zip, "
            "a frame, a data set, or a list of images with `labels`."
        )
    if labels is None:
        raise InputError("A list or array of images needs `labels`, one for each image.")
    names = _texts(labels, "labels")
    images = unstack(data, len(names)) if hasattr(data, "__array__") else list(data)
    _check_count(len(images), names, "labels")
    declared = [None] * len(images) if groups is None else texts_for(len(images), groups, "groups")
    if not images:
        raise InputError("The list holds no images. Give at least one for each class.")
    listing = Listing()
    for position, (image, name, group) in enumerate(zip(images, names, declared, strict=True)):
        if name is None:
            raise InputError(f"The image at index {position} has no label. Label it or remove it.")
        listing.examples.append(Example(as_source(image), name, group, split))
    return listing


def texts_for(count: int, values: Any, role: str) -> list[str | None]:
    """Labels or groups as names, one for each of `count` images."""
    _check_count(count, texts := _texts(values, role), role)
    return texts


def _check_count(count: int, values: list[str | None], role: str) -> None:
    if len(values) != count:
        raise InputError(
            f"There are {count} images but {len(values)} {role}. Give one for each image."
        )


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
        texts.append((class_name(value) or None) if text_of(value) else None)
    return texts
