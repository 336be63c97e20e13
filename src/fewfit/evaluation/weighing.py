"""How much each held-out image counts in an accuracy, and how many independent ones they make."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewfit.evaluation import intervals
from fewfit.evaluation.intervals import Estimate, independent_count, mean_and_ci95

# The largest class over the smallest. Up to here, as with 4 images beside 3, counting images and
# counting classes differ by 7 points at most, even if the smallest is always wrong.
_EVEN_ENOUGH = 4 / 3


def is_uneven(labels: np.ndarray) -> bool:
    sizes = np.unique(labels, return_counts=True)[1]
    return bool(sizes.max() > _EVEN_ENOUGH * sizes.min())


@dataclass(frozen=True, eq=False)
class Weighing:
    """Every image counts, or every class alike. A group is right or wrong as one."""

    labels: np.ndarray
    groups: np.ndarray
    balanced: bool

    @cached_property
    def shares(self) -> np.ndarray:
        weights = 1 / np.bincount(self.labels)[self.labels] ** int(self.balanced)
        return weights / weights.sum()

    @cached_property
    def count(self) -> float:
        """The number of independent images whose plain mean would be as noisy."""
        return 1 / float(np.square(np.bincount(self._units, self.shares)).sum())

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.shares if self.balanced else None))

    def mean_and_ci95(self, values: np.ndarray) -> tuple[float, float]:
        mean = self.mean(values)
        by_unit = np.bincount(self._units, self.shares * (values - mean))
        return mean, mean_and_ci95(len(by_unit) * by_unit)[1]

    def estimate(self, hits: np.ndarray, *, cross_validated: bool) -> Estimate:
        """As a fit or an evaluation would give it. A hit may be a mean over repeats."""
        members = [self.labels == label for label in np.unique(self.labels)]
        if self.balanced:
            recalls = np.array([hits[own].mean() for own in members])
            counts = np.array([independent_count(self.groups[own]) for own in members])
            if cross_validated:
                return intervals.cross_validated_mean_recall(recalls, counts)
            return intervals.mean_recall(recalls, counts)
        if cross_validated:
            return intervals.cross_validated(self.mean(hits), self.count, self.count / len(members))
        return intervals.wilson(self.mean(hits), self.count)

    @cached_property
    def _units(self) -> np.ndarray:
        pairs = np.stack([self.labels, self.groups], axis=1)
        return np.unique(pairs, axis=0, return_inverse=True)[1].ravel()
