"""One class against the rest: precision, recall, F1 and the ROC curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewfit.evaluation.intervals import Estimate

_MOST_POINTS = 100


@dataclass(frozen=True)
class Roc:
    """The ROC curve as steps, from the strictest threshold to the loosest."""

    auroc: float
    thresholds: tuple[float, ...]  # on the class's probability, which is to be at least this
    recalls: tuple[float, ...]
    false_alarms: tuple[float, ...]  # shares of the other classes' images


@dataclass(frozen=True)
class ClassResult:
    """How one class fared.

    Attributes:
        name: The class.
        images: How many images have this label.
        right: How many of those got it from the model.
        answered: How many images of any class got it.
        recall: `right` over `images`, with its interval.
        roc: Its `thresholds`, `recalls`, `false_alarms` and `auroc`, where they can be measured.
    """

    name: str
    images: int
    right: int
    answered: int
    recall: Estimate
    roc: Roc | None

    @property
    def precision(self) -> float | None:
        """None if the model never gave this answer."""
        return self.right / self.answered if self.answered else None

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.right / (self.images + self.answered)

    def summary(self) -> dict[str, Any]:
        curve = self.roc and {
            "threshold": list(self.roc.thresholds),
            "recall": list(self.roc.recalls),
            "false_alarms": list(self.roc.false_alarms),
        }
        return {
            "accuracy": self.recall.accuracy,
            "low": self.recall.low,
            "high": self.recall.high,
            "images": self.images,
            "right": self.right,
            "recall": self.recall.accuracy,
            "precision": self.precision,
            "f1": self.f1,
            "auroc": self.roc and self.roc.auroc,
            "roc": curve,
        }


def roc(probabilities: np.ndarray, own: np.ndarray) -> Roc | None:
    """`own` holds the positions of the class's images. None if there are no others."""
    if len(own) == len(probabilities):
        return None
    scores, others = np.sort(probabilities[own]), np.sort(np.delete(probabilities, own))
    under, not_over = (np.searchsorted(others, scores, side) for side in ("left", "right"))
    thresholds, missed = np.unique(scores, return_index=True)
    # Of thresholds that cost the same false alarms, only the loosest is worth having.
    corners = np.unique(under[missed], return_index=True)[1][::-1]
    corners = corners[np.unique(np.linspace(0, len(corners) - 1, _MOST_POINTS).round().astype(int))]
    return Roc(
        auroc=float((under + not_over).mean() / (2 * len(others))),
        thresholds=tuple(thresholds[corners].tolist()),
        recalls=tuple((1 - missed[corners] / len(scores)).tolist()),
        false_alarms=tuple((1 - under[missed[corners]] / len(others)).tolist()),
    )
