"""A fitted classifier."""

import copy
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewfit.classifier.familiarity import Familiarity
from fewfit.classifier.ridge import RidgeHead
from fewfit.classifier.training_set import TrainingSet
from fewfit.evaluation.calibration import softmax
from fewfit.evaluation.held_out import Evaluation
from fewfit.evaluation.intervals import Estimate
from fewfit.features.encoder import Encoder
from fewfit.features.pipeline import encode
from fewfit.hardware import one_blas_thread, resolve_device
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source
from fewfit.inputs.imageset import Skipped
from fewfit.runtime.predictor import Prediction, Predictor, unreadable
from fewfit.runtime.seen import Seen


@dataclass(frozen=True, eq=False)
class FitRecord:
    """What a fit found out. It names the user's files, so it is not saved with the model."""

    sources: tuple[Source | None, ...] = field(repr=False)  # one for each training image
    validation: Evaluation | None = None
    rows: tuple[int, ...] = field(default=(), repr=False)  # in the training set, of those held out
    test: Evaluation | None = None
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    tables: tuple[dict[str, Any], ...] = ()  # the columns that were taken from each, and left
    embedded: int = 0  # images that were not in the feature cache


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(Predictor):
    """Backbones, head, calibration and class names. `fewfit.fit` and `fewfit.load` make one."""

    names: tuple[str, ...]
    preprocessing: Preprocessing
    encoders: tuple[Encoder, ...]
    head: RidgeHead
    sharpness: float
    familiarity: Familiarity
    training_set: TrainingSet
    estimate: Estimate | None
    settings: dict[str, Any]
    integer_labels: bool = False
    device: str = "auto"
    record: FitRecord | None = None  # None once loaded from a folder

    def __repr__(self) -> str:
        return f"Classifier({len(self.names)} classes, accuracy {self.estimate or 'unknown'})"

    def stream(self, sources: Iterable[Source], *, signed: bool = False) -> Iterator[Prediction]:
        device = resolve_device(self.device)
        engines = [encoder.engine(device) for encoder in self.encoders]
        with one_blas_thread():
            for image in encode(engines, self.preprocessing, sources, signed=signed):
                if image.error:
                    yield unreadable(image.source, image.error)
                else:
                    prediction = self.from_features(image.source, image.features)
                    yield replace(prediction, hash=image.hash, signature=image.signature)

    def from_features(self, source: Source, features: np.ndarray) -> Prediction:
        """The prediction for one image whose features are known."""
        unfamiliarity = float(self.familiarity.unfamiliarity(features))
        return self.prediction(source, self.probabilities(features), unfamiliarity, features)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """[..., width] to float32 [..., classes]"""
        return softmax(np.float32(self.sharpness) * self.head.scores(features))

    def seen(self) -> Seen:
        images = self.training_set
        return Seen.of(images.hashes, images.signatures, images.declared)

    def for_worker(self, device: str) -> "Classifier":
        """Labelling reads neither the training features nor the record of the fit."""
        sent: Any = copy.copy(self)
        sent.device, sent.training_set, sent.record = device, None, None
        return sent

    @property
    def size_mb(self) -> float:
        """The saved weights of the networks and the head."""
        return sum(encoder.size_mb for encoder in self.encoders) + self.head.weight.nbytes / 1e6

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model's folder. An earlier model there is replaced in one step."""
        from fewfit.classifier.storage import save_classifier

        save_classifier(self, Path(folder).expanduser())
