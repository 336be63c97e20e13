"""A set of images through the pipeline, where a missing one would change the task."""

from collections.abc import Iterator, Sequence

from fewfit.errors import InputError
from fewfit.features.pipeline import Encoded, Engine, encode
from fewfit.hardware import one_blas_thread
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source, source_name
from fewfit.progress import progress


def read_all(
    engines: list[Engine],
    preprocessing: Preprocessing,
    sources: Sequence[Source],
    description: str,
    *,
    signed: bool = False,
) -> Iterator[Encoded]:
    """`encode` with a progress bar. An unreadable image is an error."""
    with progress(description, len(sources)) as advance, one_blas_thread():
        for row, image in enumerate(encode(engines, preprocessing, sources, signed=signed)):
            if image.error:
                name = source_name(image.source) or f"Image {row}"
                raise InputError(f"{name} is unreadable: {image.error}. Remove or replace it.")
            yield image
            advance(1)
