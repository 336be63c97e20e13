"""Images on a cluster. Workers read the files themselves, and must find what this machine finds."""

import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, TypeVar

from PIL import Image

from fewfit.cluster.transport import Cluster, UnfitWorkerError
from fewfit.errors import UnreadableImageError
from fewfit.images.boxes import file_of, photo_of
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source, absolute, content_hash, source_name
from fewfit.runtime.batching import batches

Result = TypeVar("Result", bound=Any)  # a dataclass with a `source`
Work = Callable[[Sequence[Source]], Iterable[Result | None]]

_IMAGES_A_CORE = 32  # in one call
_MEND = (
    "Every machine must be able to read the same images at the same path: "
    "use a shared file system, or copies that keep their times."
)


class Parcel:
    """Sources as a worker can open them, with what it needs to tell that they are the same."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._sources = [_portable(source) for source in sources]
        self._stamps = [_stamp(source) for source in self._sources]

    def open(self) -> list[Source]:
        """On the worker."""
        for source, stamp in zip(self._sources, self._stamps, strict=True):
            if (found := _stamp(source)) == stamp:
                continue
            if isinstance(photo_of(source), Image.Image):
                raise UnfitWorkerError(
                    "A PIL image's palette or orientation does not survive the way to a Ray "
                    "worker. Give paths, bytes or arrays."
                )
            fault = "has another size or time for" if found else "cannot see"
            raise UnfitWorkerError(
                f"The Ray worker {socket.gethostname()} {fault} {source_name(source)}. {_MEND}"
            )
        return self._sources


def stream_on(
    cluster: Cluster,
    work: Work[Result],
    sources: Iterable[Source],
    preprocessing: Preprocessing,
    unreadable: Callable[[Source, UnreadableImageError], Result],
) -> Iterator[Result]:
    """What `work` gives for each source, in order. A worker gets `work` once, and keeps it.

    `work` gives None for an image that it cannot read. Only this machine may call one `unreadable`.
    """
    shared, chunks = cluster.share(work), batches(sources, _IMAGES_A_CORE * cluster.cores)
    calls = ((chunk, (shared, Parcel(chunk))) for chunk in chunks)
    with closing(cluster.map(_work_on, calls)) as outcomes:
        for chunk, results in outcomes:
            if isinstance(results, Exception):
                raise results
            for source, result in zip(chunk, results, strict=True):
                if result is None:
                    yield unreadable(source, _fault(source, preprocessing))
                else:
                    yield replace(result, source=source)


def _work_on(work: Work[Result], parcel: Parcel) -> list[Result | None]:
    return [result and replace(result, source=b"") for result in work(parcel.open())]


def _fault(source: Source, preprocessing: Preprocessing) -> UnreadableImageError:
    try:
        decode(source, preprocessing)
    except UnreadableImageError as error:
        return error.with_traceback(None)
    name = source_name(source) or "an image"
    raise UnfitWorkerError(f"A Ray worker cannot read {name}, though this machine can. {_MEND}")


def _portable(source: Source) -> Source:
    """A worker has a working folder of its own."""
    source = absolute(source)
    if isinstance(photo_of(source), Image.Image) and not _stamp(source):
        return b""  # as unreadable, but it can be pickled
    return source


def _stamp(source: Source) -> object:
    with suppress(OSError, ValueError):
        if file := file_of(source):
            status = file.stat()
            return status.st_size, int(status.st_mtime)
        if isinstance(photo := photo_of(source), Image.Image):
            return content_hash(photo)
    return None
