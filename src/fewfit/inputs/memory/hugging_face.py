"""Hugging Face data sets, with their class names. No image is decoded here."""

from collections.abc import Mapping
from typing import Any

from fewfit.errors import InputError
from fewfit.images.stored import DatasetItem
from fewfit.inputs.formats.parquet import named_labels
from fewfit.inputs.memory.frames import grid_of, is_from
from fewfit.inputs.records import Grid

_BATCH_ROWS = 64


def is_hugging_face(data: Any) -> bool:
    return is_from(data, "datasets") and not isinstance(data, Mapping) and hasattr(data, "features")


def hugging_face_grid(dataset: Any) -> Grid:
    if not hasattr(dataset, "__len__"):
        raise InputError(
            "A streamed data set cannot be read twice. Load it without `streaming=True`, or "
            "give `Dataset.from_list(list(stream.take(COUNT)), features=stream.features)`."
        )
    plain = dataset.with_format(None)  # without its transform
    columns = {}
    for name, feature in plain.features.items():
        column = plain.select_columns(name)
        if type(feature).__name__ == "Image":
            columns[name] = _images(column.cast_column(name, type(feature)(decode=False)), name)
        elif names := getattr(getattr(feature, "feature", feature), "names", None):
            columns[name] = named_labels(column[:][name], names)
        else:
            columns[name] = column[:][name]
    return grid_of(columns)


def _images(column: Any, name: str) -> list[Any]:
    """A file keeps its name. Bytes stay where the data set has them."""
    cells = (cell for batch in column.iter(_BATCH_ROWS) for cell in batch[name])
    return [
        cell and (DatasetItem(column, index, name) if cell["bytes"] else cell["path"])
        for index, cell in enumerate(cells)
    ]
