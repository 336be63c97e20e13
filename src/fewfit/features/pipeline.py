"""Images to features: look in the cache, and decode on threads while the network runs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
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
    """An image's features from each engine that ran, or the error that stopped it."""

    source: Source
    parts: list[np.ndarray]
    hash: str = ""
    signature: np.ndarray | None = None  # only if it was asked for
    pixels: np.ndarray | None = None  # only until the networks have run
    computed: bool = False
    stopped: bool = False  # the later engines are not needed
    error: UnreadableImageError | None = None

    @property
    def features(self) -> np.ndarray:
        return np.concatenate(self.parts)


def encode(
    engines: list[Engine],
    preprocessing: Preprocessing,
    sources: Iterable[Source],
    *,
    signed: bool = False,
    enough: Callable[[np.ndarray], bool] | None = None,
) -> Iterator[Encoded]:
    """One result for each source, in order. An image is decoded once for all engines.

    If `signed`, each also gets the signature by which its copies are known. An image goes to no
    further engine once its features so far are `enough`.
    """
    alone, sources = is_alone(sources)
    batch = max((engine.batch for engine in engines), default=0)
    with closing(FeatureCache()) as cache:
        job = _Job(engines, preprocessing, cache, alone, signed, enough)
        for images in batches(threaded(job.start, sources, 2 * batch), batch or 1):
            for number in range(job.on_threads, len(engines)):
                job.advance(number, images)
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
    enough: Callable[[np.ndarray], bool] | None

    @cached_property
    def keys(self) -> list[str]:
        """Of each engine's features, and last of the signature. An image's hash completes them."""
        kinds = [*(f"features {engine.key}" for engine in self.engines), "signature 3"]
        return [f"{kind} {self.preprocessing.fingerprint()} " for kind in kinds]

    @cached_property
    def on_threads(self) -> int:
        """How many engines come before the first that takes batches."""
        return [*(bool(engine.batch) for engine in self.engines), True].index(True)

    def start(self, source: Source) -> Encoded:
        image = Encoded(source, [])
        with _noting_error(image):
            image.hash = content_hash(source)
            if self.signed:
                image.signature = self.sign(image)
            later = self.keys[self.on_threads : -1]
            if later and self.cache.get(later[0] + image.hash) is None:
                self.decoded(image)  # here, while the last batch runs
        for number in range(self.on_threads):
            self.advance(number, [image])
        return image

    def decoded(self, image: Encoded) -> np.ndarray:
        if image.pixels is None:
            image.pixels = decode(image.source, self.preprocessing)
        return image.pixels

    def sign(self, image: Encoded) -> np.ndarray:
        if (found := self.cache.get(self.keys[-1] + image.hash)) is None:
            found = signature(image.source, self.decoded(image))
            self.cache.put(self.keys[-1] + image.hash, found)
        return found.astype(np.float16)

    def advance(self, number: int, images: list[Encoded]) -> None:
        """Add one engine's features, for those of the images that need them."""
        key, waiting = self.keys[number], []
        for image in (image for image in images if not (image.error or image.stopped)):
            if number and self.enough and self.enough(image.features):
                image.stopped = True
            elif (found := self.cache.get(key + image.hash)) is not None:
                image.parts.append(found)
            else:
                with _noting_error(image):
                    waiting.append((image, self.decoded(image)))
        if not waiting:
            return
        rows = self.engines[number](np.stack([pixels for _, pixels in waiting]), alone=self.alone)
        for (image, _), row in zip(waiting, rows, strict=True):
            if not np.isfinite(row).all():
                raise FewfitError(
                    f"The network gave no numbers for {source_name(image.source) or 'an image'}. "
                    "Its weights may be damaged, or come from training that diverged."
                )
            image.parts.append(row)
            image.computed = True
            self.cache.put(key + image.hash, row)


@contextmanager
def _noting_error(image: Encoded) -> Iterator[None]:
    try:
        yield
    except UnreadableImageError as error:
        image.error = error.with_traceback(None)
