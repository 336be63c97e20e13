"""How long networks take on this machine."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.errors import UnreadableImageError
from fewfit.features.encoder import Encoder
from fewfit.hardware import cores, resolve_device
from fewfit.images.decode import decode

_LONG_ENOUGH = 0.15  # seconds; a call this long is timed well by one run


def latency_ms(encoders: Sequence[Encoder], device: str) -> float:
    """The time of all the networks on one image, warm."""
    calls = [partial(each.engine(device), _noise(each), alone=True) for each in encoders]
    for call in calls:
        call()
    return 1000 * sum(map(_seconds, calls))


def images_a_second(model: Classifier) -> float:
    """What `predict` should reach here on many images like the training ones."""
    device, seconds = resolve_device(model.device), 0.0
    shares = model.settings.get("reached") or [1] * len(model.stages)
    for number, encoder in enumerate(model.encoders):
        engine = encoder.engine(device)
        count, threads = engine.batch or 1, 1 if engine.batch else cores()
        call = partial(engine, _noise(encoder).repeat(count, axis=0))
        if not (model.record and model.record.embedded):
            call()  # which opens the network
        stage = sum(each.networks <= number for each in model.stages)
        seconds += shares[stage] * _seconds(call) / count / threads
    sources = [each for each in model.record.sources if each is not None] if model.record else []
    try:
        decoding = _seconds(partial(decode, sources[-1], model.preprocessing)) if sources else 0
    except UnreadableImageError:
        decoding = 0
    return 1 / (seconds + decoding / cores())


def _seconds(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 5 and sum(times) < _LONG_ENOUGH:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _noise(encoder: Encoder) -> np.ndarray:
    size = encoder.size
    return np.random.default_rng(0).integers(0, 256, (1, size, size, 3), np.uint8)
