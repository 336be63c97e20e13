"""Label images that arrive one by one from many callers, on a thread for each core."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.hardware import cores
from fewfit.runtime.predictor import Predictor

Result = TypeVar("Result")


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


def warm_up(model: Predictor) -> None:
    """Open the networks both ways, so that no request waits for it and memory stays level."""
    whole = model.in_full() if isinstance(model, Classifier) else model
    for alone in (True, False):
        whole.label_one(np.zeros((8, 8, 3), np.uint8), alone=alone)
