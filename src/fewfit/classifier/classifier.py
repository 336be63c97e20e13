"""A fitted classifier."""

import copy
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from fewfit.classifier.ridge import RidgeHead
from fewfit.classifier.stages import Stage, combined
from fewfit.classifier.storage import ModelContents, folder_mb, read_model, write_model
from fewfit.classifier.training_set import TrainingSet, UnlabelledSet
from fewfit.errors import UnreadableImageError
from fewfit.evaluation.held_out import Evaluation
from fewfit.features.pipeline import encode
from fewfit.hardware import one_blas_thread, resolve_device
from fewfit.images.decode import decode
from fewfit.images.sources import Source
from fewfit.inputs.imageset import Skipped
from fewfit.runtime.predictor import Prediction, Predictor, unreadable
from fewfit.runtime.seen import Seen

_TORCH_TURN = threading.Lock()  # torch spreads one call over all the cores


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
class Classifier(ModelContents, Predictor):
    """A fitted model. `fewfit.fit`, `fewfit.teach` and `fewfit.load` make one.

    Attributes:
        estimate (Estimate | None): The cross-validated accuracy; None if a class has no image to
            spare.
        settings (dict): The fit's options, with each `auto` resolved.
        record: What the fit found: its `validation` and `test`, each an `Evaluation`, and what it
            `skipped`. None once the model has been loaded from a folder.
    """

    device: str = "auto"
    record: FitRecord | None = None

    def __repr__(self) -> str:
        return f"Classifier({len(self.names)} classes, accuracy {self.estimate or 'unknown'})"

    def _repr_html_(self) -> str | None:
        """A notebook asks the model itself, though reports are built on models."""
        if not len(self.training_set):  # shared without them, it has nothing to report on
            return None
        return import_module("fewfit.report.notebook").notebook_html(self)

    @property
    def head(self) -> RidgeHead:
        """The last stage's, which reads all the networks."""
        return self.stages[-1].head

    def in_full(self) -> "Classifier":
        """The same model, but every image goes through all its networks."""
        full = copy.copy(self)
        full.stages = self.stages[-1:]
        full.settings = self.settings | {"stages": [len(self.encoders)], "reached": [1.0]}
        return full

    def stream(self, sources: Iterable[Source], *, signed: bool = False) -> Iterator[Prediction]:
        device = resolve_device(self.device)
        engines = [encoder.engine(device) for encoder in self.encoders]
        images = encode(engines, self.preprocessing, sources, signed=signed, enough=self.stops_at)
        with one_blas_thread():
            for image in images:
                if image.error:
                    yield unreadable(image.source, image.error)
                else:
                    prediction = self.from_features(image.source, image.features)
                    yield replace(prediction, hash=image.hash, signature=image.signature)

    def label_one(self, source: Source, *, alone: bool = False) -> Prediction:
        try:
            pixels = decode(source, self.preprocessing)[None]
        except UnreadableImageError as error:
            return unreadable(source, error)
        features, device = np.empty(0, np.float32), resolve_device(self.device)
        for encoder in self.encoders:
            if not self.stops_at(features):
                engine = encoder.engine(device)
                with _TORCH_TURN if engine.batch else nullcontext():
                    features = np.concatenate([features, engine(pixels, alone=alone)[0]])
        return self.from_features(source, features)

    def stage_reading(self, features: np.ndarray) -> Stage | None:
        """The stage that reads just so many networks' features, [..., width]."""
        return next((each for each in self.stages if each.width == features.shape[-1]), None)

    def stops_at(self, features: np.ndarray) -> bool:
        """Whether an image needs no more networks than those that gave these features."""
        stage = self.stage_reading(features)
        return bool(stage and stage.answer(features).say == 1)

    def from_features(self, source: Source, features: np.ndarray) -> Prediction:
        """The prediction for one image, from its features at least as far as it `stops_at`."""
        stages = [stage for stage in self.stages if stage.width <= len(features)]
        answer = combined([stage.answer(features) for stage in stages])
        return self.prediction(source, answer.probabilities, float(answer.unfamiliarity), features)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """All the networks' features, [..., width], to float32 [..., classes]."""
        return combined([stage.answer(features) for stage in self.stages]).probabilities

    def seen(self) -> Seen:
        images, more = self.training_set, self.unlabelled
        signatures = np.concatenate([images.signatures, more.signatures])
        return Seen.of(images.hashes + more.hashes + more.dropped, signatures, images.declared)

    def without_images(self) -> "Classifier":
        """A model that predicts the same, and keeps of its images only what `unfamiliar` needs."""
        bare, width = copy.copy(self), self.stages[-1].width
        bare.training_set, bare.unlabelled = TrainingSet.empty(width), UnlabelledSet.empty(width)
        bare.settings, bare.captions, bare.record = self.settings | {"descriptions": {}}, {}, None
        return bare

    def for_worker(self, device: str) -> "Classifier":
        """Labelling reads neither the training features nor the record of the fit."""
        sent: Any = copy.copy(self)
        sent.device, sent.training_set, sent.unlabelled, sent.record = device, None, None, None
        return sent

    @property
    def size_mb(self) -> float:
        """The size of its folder on disk."""
        return folder_mb(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model's folder. An earlier model there is replaced in one step."""
        write_model(self, Path(folder).expanduser())


def load_classifier(folder: Path, device: str = "auto", *, whole: bool = True) -> Classifier:
    """Unless `whole`, the training features are left in the folder until something needs them."""
    return Classifier(**vars(read_model(folder, whole=whole)), device=device)
