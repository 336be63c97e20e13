"""Labelled images through the networks, with the unreadable ones set aside."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewfit.classifier.training_set import as_stored, short_name
from fewfit.errors import InputError, UnreadableImageError
from fewfit.features.encoder import Encoder
from fewfit.features.pipeline import encode
from fewfit.hardware import one_blas_thread, resolve_device
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.signature import SIGNATURE_WIDTH
from fewfit.images.sources import source_name
from fewfit.inputs.imageset import ImageSet, Skipped
from fewfit.progress import progress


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

    def subset(self, rows: np.ndarray) -> "EncodedSet":
        return replace(
            self,
            images=self.images.subset(rows),
            features=self.features[rows],
            signatures=self.signatures[rows],
            hashes=tuple(self.hashes[row] for row in rows),
            names=tuple(self.names[row] for row in rows),
        )

    def pixels(self, row: int, preprocessing: Preprocessing) -> np.ndarray:
        try:
            return decode(self.images.sources[row], preprocessing)
        except UnreadableImageError as error:
            raise changed_meanwhile(self.names[row]) from error


def changed_meanwhile(name: str) -> InputError:
    return InputError(f"{name} changed meanwhile. Run it again.")


def encode_set(
    encoders: Sequence[Encoder],
    preprocessing: Preprocessing,
    images: ImageSet,
    device: str,
    ray: str | None = None,
    title: str = "Embedding",
) -> EncodedSet:
    if ray is None:
        engines = [encoder.engine(resolve_device(device)) for encoder in encoders]
        results = encode(engines, preprocessing, images.sources, signed=True)
    else:
        from fewfit.fitting.on_cluster import encode_on

        results = encode_on(ray, encoders, preprocessing, images.sources, device)
    features = np.empty((len(images), sum(encoder.width for encoder in encoders)), np.float16)
    signatures = np.empty((len(images), SIGNATURE_WIDTH), np.float16)
    read: list[int] = []
    hashes, skipped, embedded = [], [], 0
    with progress(title, len(images)) as advance, one_blas_thread():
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
