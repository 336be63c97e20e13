"""Any predictor's own `stream`, run on a cluster's workers."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from fewfit.cluster.connection import connected
from fewfit.hardware import resolve_device
from fewfit.images.sources import Source
from fewfit.runtime.predictor import Prediction, Predictor, unreadable


@contextmanager
def predictor_on(
    address: str | None, predictor: Predictor, without: Sequence[str] = ()
) -> Iterator[Predictor]:
    """A twin of `predictor` whose `stream` runs on the cluster; with no address, itself.

    `without` names fields of a Prediction to leave behind. Arrays are most of what workers send.
    """
    if address is None:
        yield predictor
        return
    with connected(address, resolve_device(predictor.device)) as cluster:
        from fewfit.cluster.images import stream_on  # which needs Ray

        work = partial(_label, predictor.for_worker(cluster.device), dict.fromkeys(without))
        twin: Any = copy.copy(predictor)
        twin.stream = lambda sources: stream_on(
            cluster, work, sources, predictor.preprocessing, unreadable
        )
        yield twin


def _label(
    predictor: Predictor, emptied: dict[str, Any], sources: Sequence[Source]
) -> Iterator[Prediction | None]:
    for each in predictor.stream(sources):
        yield None if each.status == "unreadable" else replace(each, **emptied)
