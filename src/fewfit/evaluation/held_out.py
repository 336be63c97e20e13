"""Predictions for images that the model had not seen, and what they add up to."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fewfit.evaluation.folds import copy_weights
from fewfit.evaluation.intervals import Estimate, cross_validated, wilson
from fewfit.images.sources import Source
from fewfit.inputs.imageset import Skipped

# A label is suspect when another class is this many times as probable, and probable in itself.
_SUSPECT_ODDS, _SUSPECT_CONFIDENCE = 30, 0.7


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Arrays have one entry an image. Copies share a group, and count once between them."""

    protocol: Literal["cross-validation", "test"]
    # The model's classes, then any that only the labelled images have.
    classes: tuple[str, ...]
    labels: np.ndarray = field(repr=False)
    probabilities: np.ndarray = field(repr=False)  # [images, the model's classes]
    groups: np.ndarray = field(repr=False)
    # None for an image of which a saved model kept only the features.
    sources: tuple[Source | None, ...] = field(repr=False)
    names: tuple[str, ...] = field(repr=False)
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    # For each picture whose copies carry different labels, the label of each copy by its path.
    conflicts: tuple[dict[str, str], ...] = ()

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.probabilities.max(axis=1)

    @cached_property
    def estimate(self) -> Estimate:
        return self._estimate(np.ones(len(self.labels), bool))

    @property
    def accuracy(self) -> float:
        return self.estimate.accuracy

    @property
    def low(self) -> float:
        return self.estimate.low

    @property
    def high(self) -> float:
        return self.estimate.high

    @cached_property
    def per_class(self) -> dict[str, Estimate]:
        """For the classes that have images here."""
        return {self.classes[i]: self._estimate(self.labels == i) for i in np.unique(self.labels)}

    @property
    def balanced_accuracy(self) -> float:
        return float(np.mean([estimate.accuracy for estimate in self.per_class.values()]))

    def confusion(self) -> np.ndarray:
        """Counts [true class, predicted class]."""
        counts = np.zeros((len(self.classes), len(self.classes)), np.int64)
        np.add.at(counts, (self.labels, self.predicted), 1)
        return counts

    def suspects(self) -> list[int]:
        """The images whose label is probably wrong, the likeliest first."""
        known = np.flatnonzero(self.labels < self.probabilities.shape[1])
        confidence = self.confidence[known]
        odds = confidence / (self.probabilities[known, self.labels[known]] + 1e-12)
        flagged = (odds >= _SUSPECT_ODDS) & (confidence >= _SUSPECT_CONFIDENCE)
        return known[flagged][np.argsort(-odds[flagged])].tolist()

    def summary(self) -> dict[str, Any]:
        counts = dict(zip(self.classes, self.confusion().sum(axis=1).tolist(), strict=True))
        return {
            **asdict(self.estimate),
            "balanced_accuracy": self.balanced_accuracy,
            "mean_confidence": float(self.confidence.mean()),
            "images": len(self.labels),
            "per_class": {
                name: {**asdict(estimate), "images": counts[name]}
                for name, estimate in self.per_class.items()
            },
            "skipped": [asdict(skipped) for skipped in self.skipped],
            "notes": list(self.notes),
        }

    @cached_property
    def _weights(self) -> np.ndarray:
        return copy_weights(self.labels, self.groups)

    def _estimate(self, chosen: np.ndarray) -> Estimate:
        weights = self._weights[chosen]
        accuracy = float(np.average((self.predicted == self.labels)[chosen], weights=weights))
        count = float(weights.sum())
        if self.protocol == "test":
            return wilson(accuracy, count)
        return cross_validated(accuracy, count, count / len(np.unique(self.labels[chosen])))
