"""Images to features: look in the cache, and decode on threads while the network runs."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fewfit.errors import FewfitError, UnreadableImageError
from fewfit.features.cache import FeatureCache
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.signature import SIGNATURE_WIDTH, signature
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
    signature: np.ndarray | None = None
    pixels: np.ndarray | None = None  # only until the network has run
    computed: bool = False
    error: UnreadableImageError | None = None

    @property
    def features(self) -> np.ndarray:
        return np.concatenate([part for part in self.parts if part is not None])


def encode(
    engines: list[Engine], preprocessing: Preprocessing, sources: Iterable[Source]
) -> Iterator[Encoded]:
    """One result for each source, in order. An image is decoded once for all engines."""
    alone, sources = is_alone(sources)
    batch = max(engine.batch for engine in engines)
    with closing(FeatureCache()) as cache:
        job = _Job(engines, preprocessing, cache, alone)
        for images in batches(threaded(job.start, sources, 2 * batch), batch or 1):
            for number, engine in enumerate(engines):
                if engine.batch:
                    job.compute(number, images)
            for image in images:
                image.pixels = None
                yield image


class _Job:
    def __init__(
        self, engines: list[Engine], preprocessing: Preprocessing, cache: FeatureCache, alone: bool
    ) -> None:
        self.engines, self.preprocessing = engines, preprocessing
        self.cache, self.alone = cache, alone
        self.keys = [f"{engine.key} {preprocessing.fingerprint()} " for engine in engines]

    def start(self, source: Source) -> Encoded:
        image = Encoded(source, [None] * len(self.engines))
        try:
            image.hash = content_hash(source)
            for number, key in enumerate(self.keys):
                if (found := self.cache.get(key + image.hash)) is not None:
                    image.signature, image.parts[number] = np.split(found, [SIGNATURE_WIDTH])
            if any(part is None for part in image.parts):
                image.pixels = decode(source, self.preprocessing)
                image.signature = signature(image.pixels)
        except UnreadableImageError as error:
            image.error = error.with_traceback(None)
        for number, engine in enumerate(self.engines):
            if not engine.batch:
                self.compute(number, [image])
        return image

    def compute(self, number: int, images: list[Encoded]) -> None:
        waiting = [
            (image, image.pixels, image.signature)
            for image in images
            if image.parts[number] is None
            and image.pixels is not None
            and image.signature is not None
        ]
        if not waiting:
            return
        pixels = np.stack([pixels for _, pixels, _ in waiting])
        rows = self.engines[number](pixels, alone=self.alone)
        for (image, _, likeness), row in zip(waiting, rows, strict=True):
            if not np.isfinite(row).all():
                raise FewfitError(
                    f"The network gave no numbers for {source_name(image.source) or 'an image'}. "
                    "Its weights may be damaged, or come from training that diverged."
                )
            image.parts[number], image.computed = row, True
            self.cache.put(self.keys[number] + image.hash, np.concatenate([likeness, row]))
