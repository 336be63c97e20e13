"""Labelled images through the networks, with the unreadable ones set aside."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.familiarity import unit
from fewfit.classifier.memory import as_stored, short_name
from fewfit.errors import InputError
from fewfit.features.encoder import Encoder
from fewfit.features.pipeline import encode
from fewfit.hardware import one_blas_thread, resolve_device
from fewfit.images.copies import SIGNATURE_WIDTH
from fewfit.images.imageset import ImageSet, Skipped
from fewfit.images.likeness import outlines
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import source_name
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
    encoders: Sequence[Encoder], preprocessing: Preprocessing, images: ImageSet, device: str
) -> EncodedSet:
    engines = [encoder.engine(resolve_device(device)) for encoder in encoders]
    features = np.empty((len(images), sum(encoder.width for encoder in encoders)), np.float16)
    signatures = np.empty((len(images), SIGNATURE_WIDTH), np.float32)
    read: list[int] = []
    hashes, skipped, embedded = [], [], 0
    with progress("Embedding", len(images)) as advance, one_blas_thread():
        for position, image in enumerate(encode(engines, preprocessing, images.sources)):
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
    space, memory = model.head.space, model.memory
    even = np.full(len(space.taps), 1 / len(space.taps))
    known, outline = space.project(memory.features, even), new.outlines().astype(np.float32)
    known_outlines, twins = memory.outlines.astype(np.float32), []
    for start in range(0, len(new.hashes), 512):
        chunk = slice(start, start + 512)
        alike = _closest(space.project(new.features[chunk], even) @ known.T, _COPY_COSINE)
        turned = _closest(outline[chunk] @ known_outlines.T, _COPY_OUTLINE_COSINE)
        twins.append(np.where(turned >= 0, turned, alike))
    return np.concatenate(twins)


def _closest(cosines: np.ndarray, above: float) -> np.ndarray:
    return np.where(cosines.max(axis=1) > above, cosines.argmax(axis=1), -1)
