"""Arrays with a row for each image, which go to disk when they are too large for memory."""

import math
import tempfile
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from fewfit.files import feature_cache_folder
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source
from fewfit.progress import progress
from fewfit.runtime.batching import threaded

_MOST_BYTES_IN_MEMORY = 2**30


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An empty array. A large one is mapped to a nameless file, which goes when the array does."""
    if math.prod(shape) * np.dtype(dtype).itemsize <= _MOST_BYTES_IN_MEMORY:
        return np.empty(shape, dtype)
    # The system's temporary folder is often in memory itself.
    feature_cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=feature_cache_folder()) as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def decode_all(sources: Sequence[Source], preprocessing: Preprocessing) -> np.ndarray:
    """uint8 [images, size, size, 3], of images that are known to be readable."""
    pixels = allocate((len(sources), preprocessing.size, preprocessing.size, 3), np.uint8)
    decoded = threaded(partial(decode, preprocessing=preprocessing), sources)
    with progress("Decoding", len(sources)) as advance:
        for row, image in enumerate(decoded):
            pixels[row] = image
            advance(1)
    return pixels
