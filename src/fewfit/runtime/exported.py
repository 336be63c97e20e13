"""Running an exported file with ONNX Runtime alone."""

import base64
import json
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from fewfit.errors import InputError, UnreadableImageError
from fewfit.hardware import one_blas_thread
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.signature import SIGNATURE_WIDTH, signature
from fewfit.images.sources import Source, content_hash
from fewfit.runtime.batching import is_alone, threaded
from fewfit.runtime.checksum import verify_checksum
from fewfit.runtime.predictor import Prediction, Predictor, unreadable
from fewfit.runtime.seen import Seen
from fewfit.runtime.session import Graph

FORMAT = 1
PRODUCER = "fewfit"


class Metadata(BaseModel):
    """Each field is one entry of the file's metadata, as JSON."""

    format: int
    classes: tuple[str, ...]
    integer_labels: bool
    preprocessing: Preprocessing
    resize: str
    unsure_below: float
    licences: dict[str, str]
    # The parts of `Seen`. Files of fewfit 0.2.0 and before have only the first.
    seen: tuple[str, ...]
    seen_signatures: str = ""  # little-endian float16, as base64
    seen_groups: tuple[str, ...] = ()
    opset: dict[str, int] = {}  # by domain; those files state none


class Exported(Predictor):
    """An `.onnx` file that `fewfit export` wrote. It runs on the CPU."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._graph = Graph(data := path.read_bytes(), str(path))
        about = self._graph.session().get_modelmeta()
        if about.producer_name != PRODUCER:
            raise InputError(f"{path} is not a fewfit model. Make one with `fewfit export`.")
        try:
            entries = about.custom_metadata_map
            is_newer = json.loads(entries["format"]) > FORMAT
            if not is_newer:
                given = Metadata.model_fields.keys() & entries.keys()
                self.metadata = Metadata(**{name: json.loads(entries[name]) for name in given})
        except (ValidationError, ValueError, KeyError, TypeError) as error:
            raise _damaged(path) from error
        if is_newer:
            raise InputError(f"{path} was written by a newer fewfit. Upgrade fewfit to open it.")
        verify_checksum(data, about.custom_metadata_map, path)
        self.names, self.preprocessing = self.metadata.classes, self.metadata.preprocessing
        self.integer_labels = self.metadata.integer_labels

    def seen(self) -> Seen:
        try:
            values = np.frombuffer(base64.b64decode(self.metadata.seen_signatures), "<f2")
            signatures = values.reshape(-1, SIGNATURE_WIDTH)
        except ValueError as error:
            raise _damaged(self._path) from error
        return Seen(frozenset(self.metadata.seen), signatures, frozenset(self.metadata.seen_groups))

    def stream(self, sources: Iterable[Source], *, signed: bool = False) -> Iterator[Prediction]:
        alone, sources = is_alone(sources)
        with one_blas_thread() if signed else nullcontext():
            yield from threaded(partial(self.label_one, alone=alone, signed=signed), sources)

    def label_one(self, source: Source, *, alone: bool = False, signed: bool = False) -> Prediction:
        """On the calling thread, or with all the cores if it is `alone`."""
        try:
            pixels = decode(source, self.preprocessing)
            signs = (content_hash(source), signature(source, pixels)) if signed else ("", None)
        except UnreadableImageError as error:
            return unreadable(source, error)
        probabilities, unfamiliarity = self._graph.run(pixels, alone=alone)
        prediction = self.prediction(source, probabilities, float(unfamiliarity))
        return replace(prediction, hash=signs[0], signature=signs[1])


def _damaged(path: Path) -> InputError:
    return InputError(f"The metadata of {path} is damaged. Export it again.")
