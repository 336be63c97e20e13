"""Running an exported file with ONNX Runtime alone."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from fewfit.errors import InputError, UnreadableImageError
from fewfit.images.decode import decode
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source
from fewfit.runtime.batching import is_alone, threaded
from fewfit.runtime.predictor import Prediction, Predictor, unreadable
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
    seen: tuple[str, ...]


class Exported(Predictor):
    """An `.onnx` file that `fewfit export` wrote. It runs on the CPU."""

    def __init__(self, path: Path) -> None:
        self._graph = Graph(path.read_bytes(), str(path))
        about = self._graph.session().get_modelmeta()
        if about.producer_name != PRODUCER:
            raise InputError(f"{path} is not a fewfit model. Make one with `fewfit export`.")
        try:
            entries = about.custom_metadata_map
            is_newer = json.loads(entries["format"]) > FORMAT
            if not is_newer:
                values = {name: json.loads(entries[name]) for name in Metadata.model_fields}
                self.metadata = Metadata(**values)
        except (ValidationError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"The metadata of {path} is damaged. Export it again.") from error
        if is_newer:
            raise InputError(f"{path} was written by a newer fewfit. Upgrade fewfit to open it.")
        self.names, self.preprocessing = self.metadata.classes, self.metadata.preprocessing
        self.integer_labels = self.metadata.integer_labels

    def seen(self) -> frozenset[str]:
        return frozenset(self.metadata.seen)

    def stream(self, sources: Iterable[Source]) -> Iterator[Prediction]:
        alone, sources = is_alone(sources)
        return threaded(lambda source: self.label_one(source, alone=alone), sources)

    def label_one(self, source: Source, *, alone: bool = False) -> Prediction:
        """On the calling thread, or with all the cores if it is `alone`."""
        try:
            pixels = decode(source, self.preprocessing)
        except UnreadableImageError as error:
            return unreadable(source, error)
        probabilities, unfamiliarity = self._graph.run(pixels, alone=alone)
        return self.prediction(source, probabilities, float(unfamiliarity))
