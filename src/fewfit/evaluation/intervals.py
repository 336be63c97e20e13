"""95% intervals for accuracies and for differences between them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Z95 = 1.959964
# Folds share their training images, so their errors go together: an image held out from them
# tells less than an independent one would.
_FOLD_WORTH = 0.7


@dataclass(frozen=True)
class Estimate:
    """An accuracy and its 95% interval, all in 0..1."""

    accuracy: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.accuracy:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"


def wilson(accuracy: float, count: float) -> Estimate:
    """Wilson's score interval for an accuracy seen on `count` independent images."""
    spread = Z95**2 / count
    centre = (accuracy + spread / 2) / (1 + spread)
    half = math.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4) / (1 + spread)
    low, high = max(0.0, centre - half), min(1.0, centre + half)
    return Estimate(accuracy, min(low, accuracy), max(high, accuracy))


def cross_validated(accuracy: float, count: float, shots: float) -> Estimate:
    """The interval for a model of `count` images, `shots` a class, from the accuracy of its folds.

    The model has more images than any fold had. The odds of a right answer grow about as the
    images of a class do, so the upper limit allows for one more.
    """
    folds = wilson(accuracy, _FOLD_WORTH * count)
    right = folds.high * (shots + 1) / shots
    return Estimate(accuracy, folds.low, right / (right + (1 - folds.high)))


def mean_and_ci95(values: ArrayLike) -> tuple[float, float]:
    """The mean of independent values and the half-width of its interval; 0 for a single value.

    For a paired comparison, pass the differences.
    """
    from scipy.special import stdtrit

    array = np.asarray(values, dtype=np.float64).ravel()
    if array.size < 2:
        return float(array.mean()), 0.0
    error = array.std(ddof=1) / math.sqrt(array.size)
    return float(array.mean()), float(stdtrit(array.size - 1, 0.975) * error)
