"""What a saved model and an exported file have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from fewfit.errors import InputError, UnreadableImageError
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source, source_name
from fewfit.inputs.finding import find_images
from fewfit.runtime.frames import PredictionList
from fewfit.runtime.seen import Seen

UNSURE_BELOW = 0.7

Status = Literal["ok", "unsure", "unfamiliar", "unreadable"]


@dataclass(frozen=True, eq=False)
class Prediction:
    """One image's result.

    Attributes:
        source: The image, as it was given or found.
        label: The most probable class, as text. None if the image is unreadable.
        confidence: That class's probability.
        status: `ok`, `unsure`, `unfamiliar` or `unreadable`.
        reason: Why it is unreadable.
        probabilities: float32 `[classes]`, in the order of the model's `classes`.
        unfamiliarity: Above 0, the image is further from every training image than they are from
            each other.
    """

    source: Source = field(repr=False)
    label: str | None
    confidence: float | None
    status: Status
    reason: str = ""
    probabilities: np.ndarray | None = field(default=None, repr=False)
    unfamiliarity: float | None = None
    # What the head saw. An exported file does not give them.
    features: np.ndarray | None = field(default=None, repr=False)
    # What its copies are known by, if the stream was `signed`.
    hash: str = field(default="", repr=False)
    signature: np.ndarray | None = field(default=None, repr=False)

    @property
    def path(self) -> str:
        """The file's path; empty for an image in memory."""
        return source_name(self.source)


class Predictor(ABC):
    """Labels images: what a `Classifier` and an exported file have in common.

    Attributes:
        names: The classes as text, in the order of the probabilities.
    """

    names: tuple[str, ...]
    preprocessing: Preprocessing
    integer_labels: bool = False
    decision: Any = None  # a model's `Decision`, if it has a positive class
    device: str = "cpu"

    @abstractmethod
    def stream(self, sources: Iterable[Source], *, signed: bool = False) -> Iterator[Prediction]:
        """A prediction for each source, in order, in memory that does not grow with them."""

    def label_one(self, source: Source, *, alone: bool = False) -> Prediction:
        """As `stream` would, on the calling thread, or with all the cores if it is `alone`.

        A model and an export leave nothing of the image on disk.
        """
        return next(iter(self.stream([source])))

    @abstractmethod
    def seen(self) -> Seen:
        """What the training images are known by."""

    def for_worker(self, device: str) -> "Predictor":
        """What a cluster's worker needs to `stream` on this device."""
        return self

    @property
    def classes(self) -> list[Any]:
        """The classes: text, or integers if the model was fitted on integers in Python."""
        return [int(name) if self.integer_labels else name for name in self.names]

    def label(self, images: Any) -> PredictionList:
        """A `Prediction` for each image in paths, folders or memory, unreadable ones too.

        The list's `to_pandas()` and `to_polars()` give a data frame.
        """
        return PredictionList(self.stream(find_images(images)), self.names)

    def predict_proba(self, images: Any) -> np.ndarray:
        """Calibrated probabilities, `[images, classes]`. An unreadable image is an error."""
        rows = []
        for number, prediction in enumerate(self.stream(find_images(images))):
            if prediction.probabilities is None:
                raise InputError(
                    f"{prediction.path or f'Image {number}'} is unreadable: {prediction.reason}. "
                    "Leave it out, or call `label`, which gives such images a status."
                )
            rows.append(prediction.probabilities)
        return np.array(rows, np.float32).reshape(-1, len(self.names))

    def predict(self, images: Any) -> list[Any]:
        """The most probable class of each image. An unreadable image is an error."""
        classes = self.classes
        return [classes[best] for best in self.predict_proba(images).argmax(axis=1)]

    def prediction(
        self,
        source: Source,
        probabilities: np.ndarray,
        unfamiliarity: float,
        features: np.ndarray | None = None,
    ) -> Prediction:
        best = int(probabilities.argmax())
        confidence = float(probabilities[best])
        status: Status = "unsure" if confidence < UNSURE_BELOW else "ok"
        status = "unfamiliar" if unfamiliarity > 0 else status
        return Prediction(
            source, self.names[best], confidence, status, "", probabilities, unfamiliarity, features
        )


def unreadable(source: Source, error: UnreadableImageError) -> Prediction:
    return Prediction(source, None, None, "unreadable", str(error))
