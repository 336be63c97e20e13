"""Whether an image is like any of the training images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewfit.classifier.space import EPSILON
from fewfit.evaluation.folds import distinct
from fewfit.features.taps import Tap

_MAX_REFERENCES = 2000
_QUANTILE, _MARGIN = 0.05, 0.05


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Cosines of the first backbone's own output, which comes first in the features."""

    references: np.ndarray  # float32 [images, the output's width], of length 1
    threshold: float

    @classmethod
    def fit(
        cls, taps: Sequence[Tap], features: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> "Familiarity":
        """The threshold lies a margin below the loneliest training images' nearest neighbours."""
        rows = distinct(labels, groups)
        chosen = rows[spread_over_classes(labels[rows], _MAX_REFERENCES)]
        references = unit(features[chosen, : taps[0].width])
        cosines = references @ references.T
        related = groups[chosen, None] == groups[chosen]
        cosines[np.eye(len(chosen), dtype=bool) if related.all() else related] = -1
        return cls(references, float(np.quantile(cosines.max(axis=1), _QUANTILE) - _MARGIN))

    def unfamiliarity(self, features: np.ndarray) -> np.ndarray:
        """Above 0 for an unfamiliar image."""
        output = unit(features[..., : self.references.shape[1]])
        return self.threshold - (output @ self.references.T).max(axis=-1)


def unit(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float32)
    return rows / np.sqrt(np.square(rows).sum(axis=-1, keepdims=True) + np.float32(EPSILON))


def spread_over_classes(labels: np.ndarray, most: int) -> np.ndarray:
    """Positions of at most `most` images, or one of each class, with small classes taken whole."""
    order = np.random.default_rng(0).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    rank = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[np.argsort(rank, kind="stable")[: max(most, int((rank == 0).sum()))]])
