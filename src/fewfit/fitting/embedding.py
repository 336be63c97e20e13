"""Labelled images through the networks, with the unreadable ones set aside."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.familiarity import unit
from fewfit.classifier.training_set import as_stored, chunks, short_name
from fewfit.errors import InputError
from fewfit.evaluation.likeness import SIGNATURE_WIDTH
from fewfit.features.encoder import Encoder
from fewfit.features.pipeline import encode
from fewfit.hardware import one_blas_thread, resolve_device
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.signature import outlines
from fewfit.images.sources import source_name
from fewfit.inputs.imageset import ImageSet, Skipped
from fewfit.progress import progress

# Different photos of one thing stay below both.
_COPY_COSINE, _COPY_OUTLINE_COSINE = 0.8, 0.998


@dataclass(frozen=True, eq=False)
class EncodedSet:
    """The readable images, with an entry for each."""

    images: ImageSet
    features: np.ndarray  # float16 [images, width]
    signatures: np.ndarray
    hashes: tuple[str, ...]
    names: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    embedded: int  # how many were not in the cache

    def outlines(self) -> np.ndarray:
        return unit(outlines(self.signatures)).astype(np.float16)


def encode_set(
    encoders: Sequence[Encoder],
    preprocessing: Preprocessing,
    images: ImageSet,
    device: str,
    ray: str | None = None,
) -> EncodedSet:
    if ray is None:
        engines = [encoder.engine(resolve_device(device)) for encoder in encoders]
        results = encode(engines, preprocessing, images.sources)
    else:
        from fewfit.fitting.on_cluster import encode_on

        results = encode_on(ray, encoders, preprocessing, images.sources, device)
    features = np.empty((len(images), sum(encoder.width for encoder in encoders)), np.float16)
    signatures = np.empty((len(images), SIGNATURE_WIDTH), np.float32)
    read: list[int] = []
    hashes, skipped, embedded = [], [], 0
    with progress("Embedding", len(images)) as advance, one_blas_thread():
        for position, image in enumerate(results):
            advance(1)
            if image.error:
                name = source_name(image.source) or short_name(image.source, position)
                skipped.append(Skipped(name, str(image.error)))
                continue
            features[len(read)], signatures[len(read)] = as_stored(image.features), image.signature
            read.append(position)
            hashes.append(image.hash)
            embedded += image.computed
    return EncodedSet(
        images.subset(read),
        features[: len(read)],
        signatures[: len(read)],
        tuple(hashes),
        tuple(short_name(images.sources[position], position) for position in read),
        tuple(skipped),
        embedded,
    )


def check_none_lost(images: ImageSet, encoded: EncodedSet) -> None:
    """A class must not vanish because none of its files could be read."""
    if lost := sorted(set(images.classes) - set(encoded.images.classes)):
        unread = {skipped.path: skipped.reason for skipped in encoded.skipped}
        name = source_name(images.sources[images.labels.index(lost[0])])
        example = f"{name}: {unread[name]}" if name in unread else encoded.skipped[0].reason
        raise InputError(
            f"The class {lost[0]!r} has no readable image ({example}). "
            "Replace its files, or remove the class."
        )


def known_as(model: Classifier, new: EncodedSet) -> np.ndarray:
    """For each new image, the row in the model's memory that it is a copy of, or -1.

    A model keeps no pixels, so its features and outlines have to tell.
    """
    space, training_set = model.head.space, model.training_set
    even = np.full(len(space.taps), 1 / len(space.taps))
    alike = _closest(
        new.features, training_set.features, lambda rows: space.project(rows, even), _COPY_COSINE
    )
    turned = _closest(
        new.outlines(),
        training_set.outlines,
        lambda rows: rows.astype(np.float32),
        _COPY_OUTLINE_COSINE,
    )
    return np.where(turned >= 0, turned, alike)


def _closest(
    new: np.ndarray, known: np.ndarray, as_unit: Callable[[np.ndarray], np.ndarray], above: float
) -> np.ndarray:
    """For each new row, the known one of the highest cosine if that is `above`, or else -1."""
    found, highest = np.full(len(new), -1), np.full(len(new), above, np.float32)
    for chunk in chunks(len(new)):
        rows = as_unit(new[chunk])
        for others in chunks(len(known)):
            cosines = rows @ as_unit(known[others]).T
            closer = (best := cosines.max(axis=1)) > highest[chunk]
            found[chunk][closer] = others.start + cosines[closer].argmax(axis=1)
            highest[chunk][closer] = best[closer]
    return found
