"""The images that a labelling page was given, read in the background."""

import random
import threading
from pathlib import Path

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.training_set import as_stored
from fewfit.errors import FewfitError, InputError
from fewfit.features.pipeline import encode
from fewfit.hardware import resolve_device
from fewfit.images.sources import Source, hash_of
from fewfit.inputs.finding import find_images
from fewfit.progress import log
from fewfit.runtime.batching import threaded

MOST_IMAGES = 10_000  # their features stay in memory


class Unlabelled:
    """`hashes` grows as images are embedded, and `features` has a row for each by then."""

    def __init__(
        self, model: Classifier, images: Path | None, photos: Path | None, seed: int
    ) -> None:
        self._waiting, self._photos = _listed(images), _listed(photos)
        # In a random order, the first suggestions already speak for the whole folder.
        random.Random(seed).shuffle(self._waiting)
        if len(self._waiting) > MOST_IMAGES:
            log.info("Taking %d of the %d images, at random.", MOST_IMAGES, len(self._waiting))
            del self._waiting[MOST_IMAGES:]
        self.total, self.done, self.unreadable, self.fault = len(self._waiting), 0, 0, ""
        self.hashes: list[str] = []
        self.rows: dict[str, int] = {}
        self.features = np.empty((self.total, model.training_set.features.shape[1]), np.float16)
        self.sources: dict[str, Source] = {}  # by content hash, the training photos too
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._read, args=(model,), daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _read(self, model: Classifier) -> None:
        try:
            self._find_photos(set(model.training_set.hashes))
            self._embed(model)
        except (FewfitError, OSError) as error:
            self.fault = str(error)
            log.warning("Stopped reading the images: %s", error)

    def _find_photos(self, known: set[str]) -> None:
        for source, digest in zip(self._photos, threaded(hash_of, self._photos), strict=True):
            if self._stopped.is_set():
                return
            if digest in known:
                self.sources[digest] = source

    def _embed(self, model: Classifier) -> None:
        engines = [encoder.engine(resolve_device(model.device)) for encoder in model.encoders]
        for image in encode(engines, model.preprocessing, self._waiting):
            if self._stopped.is_set():
                return
            if image.error:
                self.unreadable += 1
            elif image.hash not in self.rows:
                self.features[len(self.hashes)] = as_stored(image.features)
                self.sources[image.hash], self.rows[image.hash] = image.source, len(self.hashes)
                self.hashes.append(image.hash)
            self.done += 1


def _listed(place: Path | None) -> list[Source]:
    sources = list(find_images(place.absolute())) if place else []
    if place and not sources:
        raise InputError(f"{place} holds no images. Check the path.")
    return sources
