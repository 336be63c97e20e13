"""95% intervals for accuracies and for differences between them."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

Z95 = 1.959964
# Folds share their training images, so their errors go together, and they err on the low side. For
# the upper limit a held-out image counts for this much. Over 600 draws of 2 to 10 images a class,
# the truth was hardly ever under Wilson's lower limit, and often over his upper one.
_FOLD_WORTH = 0.55


@dataclass(frozen=True)
class Estimate:
    """An accuracy and its 95% interval, all in 0..1.

    Attributes:
        accuracy: The share of images that get the right label.
        low: The interval's lower limit.
        high: Its upper limit.
        balanced: Whether each class counts alike, and not each image.
    """

    accuracy: float
    low: float
    high: float
    balanced: bool = False

    def __str__(self) -> str:
        alike = " with each class counted alike" if self.balanced else ""
        return f"{self.accuracy:.1%}{alike} (95% interval {self.low:.1%} to {self.high:.1%})"


def wilson(accuracy: float, count: float) -> Estimate:
    """Wilson's score interval for an accuracy seen on `count` independent images."""
    spread = Z95**2 / count
    centre = (accuracy + spread / 2) / (1 + spread)
    half = math.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4) / (1 + spread)
    low, high = max(0.0, centre - half), min(1.0, centre + half)
    return Estimate(accuracy, min(low, accuracy), max(high, accuracy))


def mean_recall(recalls: np.ndarray, counts: np.ndarray) -> Estimate:
    """The balanced accuracy of classes that were seen on `counts` independent images each.

    Wilson's interval spreads the doubt evenly, and is too narrow where it all lies in one rare
    class. The score interval of the classes apart knows that, but trusts a recall of few images
    too far. Each limit is the more cautious of the two.
    """
    pooled = wilson(float(recalls.mean()), len(counts) ** 2 / float((1 / counts).sum()))
    low = min(pooled.low, _lowest_mean(recalls, counts))
    high = max(pooled.high, 1 - _lowest_mean(1 - recalls, counts))
    return Estimate(pooled.accuracy, low, high, balanced=True)


def _lowest_mean(recalls: np.ndarray, counts: np.ndarray) -> float:
    """The lowest mean of the true recalls that a score test would not reject.

    Under a given mean, the likeliest true recalls p share one value of n (recall - p) / p (1 - p).
    That pull, times their total distance from the recalls seen, is the test's chi-square.
    """
    least, most = 1e-6, 1e12
    for _ in range(40):
        pull = math.sqrt(least * most)
        root = np.sqrt((pull - counts) ** 2 + 4 * pull * counts * (1 - recalls))
        true = 2 * counts * recalls / (pull + counts + root)
        least, most = (pull, most) if pull * (recalls - true).sum() < Z95**2 else (least, pull)
    return float(true.mean())


def cross_validated(accuracy: float, count: float, shots: float) -> Estimate:
    """The interval for a model of `count` images, `shots` a class, from its folds' accuracy."""
    high = wilson(accuracy, _FOLD_WORTH * count).high
    return replace(wilson(accuracy, count), high=_with_one_more(high, shots))


def cross_validated_mean_recall(recalls: np.ndarray, counts: np.ndarray) -> Estimate:
    high = mean_recall(recalls, _FOLD_WORTH * counts).high
    shots = len(counts) / float((1 / counts).sum())
    return replace(mean_recall(recalls, counts), high=_with_one_more(high, shots))


def _with_one_more(accuracy: float, shots: float) -> float:
    """Every fold lacked an image of each class, and the odds of being right grow as images do."""
    right = accuracy * (shots / (shots - 1) if shots > 2 else 2)
    return right / (right + (1 - accuracy))


def independent_count(groups: np.ndarray) -> float:
    """How many independent images these are worth, if those of a group are right or wrong as one.

    It is Kish's effective sample size.
    """
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes**2).sum())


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
