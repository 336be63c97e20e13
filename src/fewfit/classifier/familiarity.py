"""Whether an image is like any of the training images."""

from dataclasses import dataclass

import numpy as np

from fewfit.classifier.ridge import RidgeHead
from fewfit.classifier.rows import spread_over_classes, unit
from fewfit.evaluation.folds import distinct

_MAX_REFERENCES = 1000
# On the development tasks, these call 2% of a task's own images unfamiliar.
_QUANTILE, _MARGIN = 0.05, 0.04
_NAMES = 0.25  # of the names' prior; 0.15 to 0.35 do alike there


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Cosines of the networks' own outputs with the training images', and with their names."""

    parts: tuple[slice, ...]  # of the features
    references: np.ndarray  # float32 [images, the parts' width], which float16 holds exactly
    threshold: float

    @classmethod
    def fit(
        cls,
        head: RidgeHead,
        features: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray,
        rows: np.ndarray,
    ) -> "Familiarity":
        """The threshold lies a margin below the nearest neighbours of the loneliest `rows`."""
        rows = rows[distinct(labels[rows], groups[rows])]
        chosen = rows[spread_over_classes(labels[rows], _MAX_REFERENCES)]
        placed = zip(head.space.taps, head.space.parts, strict=True)
        taps, parts = zip(*((tap, at) for tap, at in placed if tap.layer is None), strict=True)
        outputs = [unit(features[chosen, part]) for part in parts]
        total = sum(tap.prior for tap in taps)
        weighted = [tap.prior / total * each for tap, each in zip(taps, outputs, strict=True)]
        cosines = np.hstack(outputs) @ np.hstack(weighted).T
        related = groups[chosen, None] == groups[chosen]
        cosines[np.eye(len(chosen), dtype=bool) if related.all() else related] = -1
        nearest = cosines.max(axis=1)
        if head.names:
            at, names = parts.index(head.names.part), _NAMES * head.names.texts.T[labels[chosen]]
            weighted[at] += names
            nearest += (outputs[at] * names).sum(axis=1)
        references = np.hstack(weighted).astype(np.float16).astype(np.float32)
        return cls(parts, references, float(np.quantile(nearest, _QUANTILE) - _MARGIN))

    def unfamiliarity(self, features: np.ndarray) -> np.ndarray:
        """Above 0 for an unfamiliar image."""
        outputs = np.concatenate([unit(features[..., part]) for part in self.parts], axis=-1)
        return self.threshold - (outputs @ self.references.T).max(axis=-1)
