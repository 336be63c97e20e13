"""Arrays and tensors as images: which axis is which, and one image or several."""

from typing import Any

import numpy as np

from fewfit.errors import InputError, UnreadableImageError


def as_array(values: Any) -> np.ndarray:
    """A NumPy view or copy of an array or tensor, wherever it lives."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if "bfloat16" in str(values.dtype) else values
    return np.asarray(values)


def channels_last(array: np.ndarray) -> np.ndarray:
    """One image as [height, width, channels]: grey or RGB, perhaps with alpha, or more bands."""
    if array.dtype.kind not in "buif":
        raise UnreadableImageError(f"an array of {array.dtype} holds no pixel values")
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 2:
        return array[..., None]
    if array.ndim == 3 and array.shape[2] <= 4:
        return array
    if array.ndim == 3 and len(array) in (1, 3, 4):
        return array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] < min(array.shape[:2]):  # bands are fewer than pixels
        return array
    if array.ndim == 3 and len(array) < min(array.shape[1:]):
        return array.transpose(1, 2, 0)
    raise UnreadableImageError(
        f"an array of shape {array.shape} is not one image; give [height, width], "
        "[height, width, channels] or [channels, height, width]"
    )


def unstack(values: Any, expected: int | None = None) -> list[Any]:
    """The images in an array. `expected` is the number of labels that came with it, if any."""
    array = as_array(values)
    if array.dtype.kind in "OUS":
        return array.ravel().tolist()
    if array.ndim not in (2, 3, 4):
        raise InputError(
            f"An array of shape {array.shape} is neither an image nor a stack of images. "
            "Give [count, height, width] or [count, height, width, channels]."
        )
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4):
        return [array]
    if array.ndim == 4 or len(array) not in (3, 4) or len(array) == expected:
        return list(array)
    if expected == 1 or (hasattr(values, "detach") and len(array) == 3):
        return [array]  # torch's own layout for a colour image
    raise InputError(
        f"An array of shape {array.shape} could be one colour image or {len(array)} grey ones. "
        "Pass [array] for one image, or list(array) for several."
    )
