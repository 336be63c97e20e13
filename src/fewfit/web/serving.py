"""Label images that arrive one by one from many callers, on a thread for each core."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from typing import TypeVar

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.errors import UnreadableImageError
from fewfit.hardware import cores, resolve_device
from fewfit.images.decode import decode
from fewfit.images.sources import Source
from fewfit.runtime.exported import Exported
from fewfit.runtime.predictor import Prediction, Predictor, unreadable

Result = TypeVar("Result")

# Torch spreads each call over the whole device by itself.
_TORCH_TURN = threading.Lock()


class Workers:
    """Runs jobs, and tells each whether it is alone and so may take all the cores."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(cores(), "fewfit")
        self._lock, self._open = threading.Lock(), 0

    def submit(self, jobs: list[Callable[[bool], Result]]) -> list[Future[Result]]:
        with self._lock:
            self._open += len(jobs)
        futures = [self._pool.submit(self._run, job) for job in jobs]
        for future in futures:
            future.add_done_callback(self._finish)
        return futures

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _run(self, job: Callable[[bool], Result]) -> Result:
        return job(self._open == 1)

    def _finish(self, _: object) -> None:
        with self._lock:
            self._open -= 1


def label_one(model: Predictor, source: Source, alone: bool) -> Prediction:
    """As `stream` would label it, but past the feature cache: an upload leaves nothing on disk."""
    if isinstance(model, Exported):
        return model.label_one(source, alone=alone)
    if not isinstance(model, Classifier):
        return model.label([source])[0]
    try:
        pixels = decode(source, model.preprocessing)[None]
    except UnreadableImageError as error:
        return unreadable(source, error)
    parts, device = [], resolve_device(model.device)
    for encoder in model.encoders:
        engine = encoder.engine(device)
        with _TORCH_TURN if engine.batch else nullcontext():
            parts.append(engine(pixels, alone=alone)[0])
    return model.from_features(source, np.concatenate(parts))


def warm_up(model: Predictor) -> None:
    """Open the networks both ways, so that no request waits for it and memory stays level."""
    for alone in (True, False):
        label_one(model, np.zeros((8, 8, 3), np.uint8), alone)
