"""Images to features: look in the cache, and decode on threads while the network runs."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from fewfit.errors import FewfitError, UnreadableImageError
from fewfit.features.cache import FeatureCache
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.signature import signature
from fewfit.images.sources import Source, content_hash, source_name
from fewfit.runtime.batching import batches, is_alone, threaded


class Engine(Protocol):
    """A network that is ready to run."""

    @property
    def key(self) -> str:
        """Covers all that the features depend on but the pixels."""

    @property
    def batch(self) -> int:
        """Images at a call; 0 if each decoding thread should call it for its own image."""

    def __call__(self, pixels: np.ndarray, *, alone: bool = False) -> np.ndarray:
        """uint8 [images, size, size, 3] to float32 [images, width]."""


@dataclass(eq=False)
class Encoded:
    """An image's features from each engine, or the error that stopped it."""

    source: Source
    parts: list[np.ndarray | None]
    hash: str = ""
    signature: np.ndarray | None = None  # only if it was asked for
    pixels: np.ndarray | None = None  # only until the network has run
    computed: bool = False
    error: UnreadableImageError | None = None

    @property
    def features(self) -> np.ndarray:
        return np.concatenate([part for part in self.parts if part is not None])


def encode(
    engines: list[Engine],
    preprocessing: Preprocessing,
    sources: Iterable[Source],
    *,
    signed: bool = False,
) -> Iterator[Encoded]:
    """One result for each source, in order. An image is decoded once for all engines.

    If `signed`, each also gets the signature by which its copies are known.
    """
    alone, sources = is_alone(sources)
    batch = max((engine.batch for engine in engines), default=0)
    with closing(FeatureCache()) as cache:
        job = _Job(engines, preprocessing, cache, alone, signed)
        for images in batches(threaded(job.start, sources, 2 * batch), batch or 1):
            for number, engine in enumerate(engines):
                if engine.batch:
                    job.compute(number, images)
            for image in images:
                image.pixels = None
                yield image


@dataclass(frozen=True)
class _Job:
    engines: list[Engine]
    preprocessing: Preprocessing
    cache: FeatureCache
    alone: bool
    signed: bool

    @cached_property
    def keys(self) -> list[str]:
        """Of each engine's features, and last of the signature. An image's hash completes them."""
        kinds = [*(f"features {engine.key}" for engine in self.engines), "signature 3"]
        return [f"{kind} {self.preprocessing.fingerprint()} " for kind in kinds]

    def start(self, source: Source) -> Encoded:
        image = Encoded(source, [None] * len(self.engines))
        try:
            image.hash = content_hash(source)
            image.parts = [self.cache.get(key + image.hash) for key in self.keys[:-1]]
            if any(part is None for part in image.parts):
                image.pixels = decode(source, self.preprocessing)
            if self.signed:
                image.signature = self.sign(image)
        except UnreadableImageError as error:
            image.error = error.with_traceback(None)
        for number, engine in enumerate(self.engines):
            if not engine.batch:
                self.compute(number, [image])
        return image

    def sign(self, image: Encoded) -> np.ndarray:
        if (found := self.cache.get(self.keys[-1] + image.hash)) is None:
            if image.pixels is None:
                image.pixels = decode(image.source, self.preprocessing)
            found = signature(image.source, image.pixels)
            self.cache.put(self.keys[-1] + image.hash, found)
        return found.astype(np.float16)

    def compute(self, number: int, images: list[Encoded]) -> None:
        waiting = [
            (image, image.pixels)
            for image in images
            if image.parts[number] is None and image.pixels is not None
        ]
        if not waiting:
            return
        pixels = np.stack([pixels for _, pixels in waiting])
        rows = self.engines[number](pixels, alone=self.alone)
        for (image, _), row in zip(waiting, rows, strict=True):
            if not np.isfinite(row).all():
                raise FewfitError(
                    f"The network gave no numbers for {source_name(image.source) or 'an image'}. "
                    "Its weights may be damaged, or come from training that diverged."
                )
            image.parts[number], image.computed = row, True
            self.cache.put(self.keys[number] + image.hash, row)
