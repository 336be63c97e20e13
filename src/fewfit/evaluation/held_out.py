"""Predictions for images that the model had not seen, and what they add up to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fewfit.evaluation import plain_values
from fewfit.evaluation.class_results import ClassResult, roc
from fewfit.evaluation.decisions import USUAL_RECALL, Decision, decide
from fewfit.evaluation.intervals import Estimate
from fewfit.evaluation.mislabels import mislabelled
from fewfit.evaluation.weighing import Weighing, is_uneven
from fewfit.images.sources import Source, source_name
from fewfit.inputs.imageset import Skipped


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model's answers for labelled images, and what they add up to.

    Arrays have one entry a picture, and each counts. Groups only widen the intervals.

    Attributes:
        protocol: `test`, `cross-validation`, or `training` for the images that the model learnt
            from, which shows nothing.
        classes: The model's classes, then any that only the labelled images have.
        labels: Each image's label, as a position in `classes`.
        probabilities: `[images, the model's classes]`.
        skipped: What was left out, each with its `path` and `reason`.
        conflicts: For each picture whose copies carry different labels, each copy's by its path.
    """

    protocol: Literal["cross-validation", "test", "training"]
    classes: tuple[str, ...]
    labels: np.ndarray = field(repr=False)
    probabilities: np.ndarray = field(repr=False)
    groups: np.ndarray = field(repr=False)
    # None for an image of which a saved model kept only the features.
    sources: tuple[Source | None, ...] = field(repr=False)
    names: tuple[str, ...] = field(repr=False)
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    conflicts: tuple[dict[str, str], ...] = ()
    decision: Decision | None = None
    answers: np.ndarray | None = field(default=None, repr=False)  # if not the likeliest classes

    @cached_property
    def predicted(self) -> np.ndarray:
        """Each image's answer, as a position in `classes`."""
        return self.probabilities.argmax(axis=1) if self.answers is None else self.answers

    @cached_property
    def confidence(self) -> np.ndarray:
        """The probability of each image's answer."""
        return self.probabilities[np.arange(len(self.labels)), self.predicted]

    @cached_property
    def right(self) -> int:
        return int((self.predicted == self.labels).sum())

    @cached_property
    def estimate(self) -> Estimate:
        """The headline: the accuracy, or the balanced accuracy where classes differ in size."""
        return self._share_right(slice(None), balanced=is_uneven(self.labels))

    @property
    def untested(self) -> tuple[str, ...]:
        """The model's classes that have no image here, and of which no figure speaks."""
        return tuple(name for name in self.classes if name not in self.class_results)

    @property
    def whole_estimate(self) -> Estimate | None:
        """The headline, if it speaks for every class of the model."""
        return None if self.untested else self.estimate

    @property
    def accuracy(self) -> float:
        """The share of the images that were right. `low` and `high` are its interval."""
        return self._plain.accuracy

    @property
    def low(self) -> float:
        return self._plain.low

    @property
    def high(self) -> float:
        return self._plain.high

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' recalls."""
        return float(np.mean([estimate.accuracy for estimate in self.per_class.values()]))

    @property
    def per_class(self) -> dict[str, Estimate]:
        """The recall of each class that has images here."""
        return {name: result.recall for name, result in self.class_results.items()}

    @cached_property
    def class_results(self) -> dict[str, ClassResult]:
        """The results of each class that has images here."""
        answered = np.bincount(self.predicted, minlength=len(self.classes))
        known = self.probabilities.shape[1]
        return {
            self.classes[label]: ClassResult(
                name=self.classes[label],
                images=len(own),
                right=int((self.predicted[own] == label).sum()),
                answered=int(answered[label]),
                recall=self._share_right(own),
                roc=roc(self.probabilities[:, label], own) if label < known else None,
            )
            for label, own in self._members.items()
        }

    @property
    def weakest(self) -> ClassResult:
        """The class with the lowest recall."""
        return min(
            self.class_results.values(), key=lambda each: (each.recall.accuracy, each.images)
        )

    @property
    def commonest(self) -> ClassResult:
        return max(self.class_results.values(), key=lambda each: each.images)

    def confusion(self) -> np.ndarray:
        """The counts of images, `[true class, predicted class]`."""
        counts = np.zeros((len(self.classes), len(self.classes)), np.int64)
        np.add.at(counts, (self.labels, self.predicted), 1)
        return counts

    def mistakes(self) -> list[int]:
        """The positions of the images that got a wrong class, the most confident first."""
        wrong = np.flatnonzero(self.predicted != self.labels)
        return wrong[np.argsort(-self.confidence[wrong], kind="stable")].tolist()

    def suspects(self) -> list[int]:
        """The positions of the images whose label is probably wrong, the likeliest first."""
        known = np.flatnonzero(self.labels < self.probabilities.shape[1])
        return known[mislabelled(self.probabilities[known], self.labels[known])].tolist()

    def path(self, image: int) -> str:
        """Where to find an image, such as one of `mistakes()`."""
        return path_of(self.sources[image], self.names[image])

    def with_decision(self, positive: str, recall: float = USUAL_RECALL) -> "Evaluation":
        """These results under the threshold that catches `recall` of the class `positive`."""
        held_out = self.classes, self.labels, self.probabilities, self.groups
        decision, answers = decide(*held_out, positive, recall)
        return replace(self, decision=decision, answers=answers)

    def to_pandas(self) -> Any:
        """One row an image, with its probability of each class."""
        import pandas

        return pandas.DataFrame(plain_values.columns(self))

    def to_polars(self) -> Any:
        """One row an image, with its probability of each class."""
        import polars

        return polars.DataFrame(plain_values.columns(self))

    def summary(self) -> dict[str, Any]:
        """Everything as plain values: what `fewfit evaluate --json` prints."""
        return plain_values.summary(self)

    @cached_property
    def _members(self) -> dict[int, np.ndarray]:
        return {
            int(label): np.flatnonzero(self.labels == label) for label in np.unique(self.labels)
        }

    @cached_property
    def _plain(self) -> Estimate:
        return self._share_right(slice(None))

    def _share_right(self, images: np.ndarray | slice, *, balanced: bool = False) -> Estimate:
        weighing = Weighing(self.labels[images], self.groups[images], balanced)
        hits = self.predicted[images] == self.labels[images]
        if self.protocol == "training":
            return Estimate(weighing.mean(hits), 0.0, 1.0, balanced)
        return weighing.estimate(hits, cross_validated=self.protocol == "cross-validation")


def path_of(source: Source | None, name: str) -> str:
    """Where an image is, or else the name by which the model remembers it."""
    return (source_name(source) if source is not None else "") or name
