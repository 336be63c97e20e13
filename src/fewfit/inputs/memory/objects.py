"""Telling which of Python's containers the data is."""

from collections.abc import Mapping
from typing import Any

from fewfit.inputs.memory.frames import frame_grid, grid_of, is_frame
from fewfit.inputs.memory.hugging_face import hugging_face_grid, is_hugging_face
from fewfit.inputs.memory.torch_datasets import is_torch_dataset
from fewfit.inputs.records import Grid


def as_grid(data: Any) -> Grid | None:
    """A frame, a Hugging Face data set or a dictionary of columns; None for anything else."""
    if is_hugging_face(data):
        return hugging_face_grid(data)
    if is_frame(data):
        return frame_grid(data)
    if isinstance(data, Mapping) and data and all(isinstance(c, list) for c in data.values()):
        is_even = len({len(column) for column in data.values()}) == 1
        return grid_of({str(name): cells for name, cells in data.items()}) if is_even else None
    return None


def as_splits(data: Any) -> dict[str, Any]:
    """The parts of a `DatasetDict`, or of a dictionary like it. Empty for anything else."""
    if not isinstance(data, Mapping) or not all(map(_is_dataset, data.values())):
        return {}
    return {str(name): part for name, part in data.items()}


def _is_dataset(data: Any) -> bool:
    return is_hugging_face(data) or is_frame(data) or is_torch_dataset(data)
