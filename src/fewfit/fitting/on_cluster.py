"""Labelling and embedding on a Ray cluster, by the functions that one machine runs."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from fewfit.classifier.classifier import Classifier
from fewfit.cluster.connection import connected
from fewfit.features.encoder import Encoder
from fewfit.features.pipeline import Encoded, encode
from fewfit.hardware import resolve_device
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source
from fewfit.runtime.predictor import Prediction, Predictor, unreadable


@contextmanager
def predictor_on(address: str, predictor: Predictor, *, with_arrays: bool) -> Iterator[Predictor]:
    """A twin of `predictor` whose `stream` runs on the cluster.

    Probabilities and features are most of what a worker sends back, and a table needs neither.
    """
    device = resolve_device(predictor.device) if isinstance(predictor, Classifier) else "cpu"
    with connected(address, device) as cluster:
        from fewfit.cluster.images import stream_on

        sent: Any = copy.copy(predictor)
        if isinstance(predictor, Classifier):
            # Labelling reads neither the training features nor the record of the fit.
            sent.device, sent.training_set, sent.record = cluster.device, None, None
        work = partial(_label, sent, with_arrays)
        twin: Any = copy.copy(predictor)
        twin.stream = lambda sources: stream_on(
            cluster, work, sources, predictor.preprocessing, unreadable
        )
        yield twin


def encode_on(
    address: str,
    encoders: Sequence[Encoder],
    preprocessing: Preprocessing,
    sources: Iterable[Source],
    device: str,
) -> Iterator[Encoded]:
    """What `encode` gives with these encoders' engines."""
    with connected(address, resolve_device(device)) as cluster:
        from fewfit.cluster.images import stream_on

        work = partial(_encode, encoders, preprocessing, cluster.device)
        yield from stream_on(
            cluster, work, sources, preprocessing, lambda at, error: Encoded(at, [], error=error)
        )


def _label(
    predictor: Predictor, with_arrays: bool, sources: Sequence[Source]
) -> Iterator[Prediction | None]:
    for each in predictor.stream(sources):
        if each.status == "unreadable":
            yield None
        else:
            yield each if with_arrays else replace(each, probabilities=None, features=None)


def _encode(
    encoders: Sequence[Encoder],
    preprocessing: Preprocessing,
    device: str,
    sources: Sequence[Source],
) -> Iterator[Encoded | None]:
    engines = [encoder.engine(device) for encoder in encoders]
    return (None if image.error else image for image in encode(engines, preprocessing, sources))
