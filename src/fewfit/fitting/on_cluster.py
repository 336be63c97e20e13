"""Embedding on a Ray cluster, by the functions that one machine runs."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from fewfit.cluster.connection import connected
from fewfit.features.encoder import Encoder
from fewfit.features.pipeline import Encoded, encode
from fewfit.hardware import resolve_device
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source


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


def _encode(
    encoders: Sequence[Encoder],
    preprocessing: Preprocessing,
    device: str,
    sources: Sequence[Source],
) -> Iterator[Encoded | None]:
    engines = [encoder.engine(device) for encoder in encoders]
    images = encode(engines, preprocessing, sources, signed=True)
    return (None if image.error else image for image in images)
