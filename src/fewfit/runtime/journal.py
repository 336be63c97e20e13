"""The rows that an interrupted `predict` had finished, so that a rerun goes on from there."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path

import numpy as np

from fewfit.files import feature_cache_folder
from fewfit.images.boxes import file_of
from fewfit.images.sources import Source, source_name
from fewfit.progress import log
from fewfit.runtime.predictor import Prediction

Stream = Callable[[Iterable[Source]], Iterator[Prediction]]


class Journal:
    """One line a row, in the cache's folder. A row holds for as long as its file is untouched."""

    def __init__(self, model_file: Path, output: Path, with_probabilities: bool) -> None:
        self._with_probabilities = with_probabilities
        job = ascii([_stamp(model_file.resolve()), output.resolve(), with_probabilities])
        name = hashlib.sha256(job.encode()).hexdigest()[:32]
        self._path = feature_cache_folder() / "journals" / f"{name}.jsonl"

    def resume(self, stream: Stream, sources: Iterable[Source]) -> Iterator[Prediction]:
        """What `stream(sources)` gives, with the rows that still hold taken from the journal."""
        remaining, kept_bytes, kept = iter(sources), 0, 0
        for line, source in zip(self._lines(), remaining, strict=False):
            if (prediction := _replayed(line, source)) is None:
                remaining = chain([source], remaining)
                break
            kept_bytes, kept = kept_bytes + len(line), kept + 1
            yield prediction
        if kept:
            log.info("Going on after the %d rows of an interrupted run.", kept)
        # A journal that cannot be written only costs a rerun its head start.
        with ExitStack() as stack:
            file = None
            with suppress(OSError):
                self._path.parent.mkdir(
                    0o700, parents=True, exist_ok=True
                )  # a table may be private
                file = stack.enter_context(open(self._path, "ab", buffering=0))
                file.truncate(kept_bytes)
            for each in stream(remaining):
                row = [_stamp(each.source), each.label, each.confidence, each.status, each.reason]
                if self._with_probabilities and each.probabilities is not None:
                    row.append(each.probabilities.tolist())
                if file:
                    with suppress(OSError):
                        file.write(json.dumps(row).encode() + b"\n")
                yield each

    def discard(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def _lines(self) -> Iterator[bytes]:
        with suppress(OSError), open(self._path, "rb") as file:
            yield from file


def _replayed(line: bytes, source: Source) -> Prediction | None:
    with suppress(ValueError, TypeError):
        stamp, label, confidence, status, reason, *more = json.loads(line)
        if line.endswith(b"\n") and stamp and stamp == _stamp(source):
            probabilities = np.array(more[0]) if more else None
            return Prediction(source, label, confidence, status, reason, probabilities)
    return None


def _stamp(source: Source) -> str:
    if (file := file_of(source)) is None:
        return ""
    try:
        status = file.stat()
    except OSError:
        return f"{source_name(source)} missing"
    changes = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return f"{source_name(source)} {changes}"
