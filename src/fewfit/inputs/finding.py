"""Finding the images to predict."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from fewfit.errors import InputError
from fewfit.images.arrays import unstack
from fewfit.images.formats import has_image_suffix
from fewfit.images.sources import Location, Source, as_source
from fewfit.inputs.columns import read_table
from fewfit.inputs.imageset import Skipped
from fewfit.inputs.options import AS_FOUND, ReadingOptions
from fewfit.inputs.scanning import as_folder, walk
from fewfit.inputs.tables import is_table, locate_rows


def find_images(
    inputs: Any, options: ReadingOptions = AS_FOUND, skipped: list[Skipped] | None = None
) -> Iterator[Source]:
    """Every image in files, folders, zips, tables and memory: one input, or several in order.

    A file that is named outright is yielded whatever it holds, so that it gets a row of its own.
    """
    if isinstance(inputs, str | bytes | bytearray | memoryview | io.IOBase):
        inputs = [inputs]
    elif hasattr(inputs, "__array__"):
        inputs = unstack(inputs)
    elif not isinstance(inputs, Iterable):
        inputs = [inputs]
    for item in inputs:
        if getattr(item, "ndim", None) == 4:
            yield from unstack(item)
        elif isinstance(source := as_source(item, options.encoding), Location):
            yield from _expand(source)
        else:
            yield source


def _expand(location: Location) -> Iterator[Location]:
    if folder := as_folder(location):
        yield from walk(folder)
    elif is_table(location):
        yield from (file for _, file, _ in locate_rows(read_table(location, labelled=False)))
    elif has_image_suffix(location.name) or location.is_file():
        yield location
    else:
        raise InputError(f"{location} does not exist. Check the path.")
