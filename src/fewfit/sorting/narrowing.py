"""Features in their main directions, which are few enough to learn from while the user waits."""

from collections.abc import Sequence

import numpy as np

from fewfit.classifier.mix import prior_mix
from fewfit.classifier.space import Space
from fewfit.features.taps import Tap

_WIDTH = 384
_SAMPLE = 1000  # images that the directions are found from, in about a second


class Narrowed:
    """A growing list of images. Products of its rows are close to the head's cosines.

    The directions are found again whenever the list has grown by half, until `_SAMPLE` images have
    come after the first `known`. From then on the whole features are not kept.
    """

    def __init__(self, taps: Sequence[Tap], known: int = 0) -> None:
        self._taps, self._final = taps, known + _SAMPLE
        self._whole: list[np.ndarray] = []
        self._fitted = 0
        self.rows = np.empty((0, 0), np.float32)  # replaced as it grows, and never altered

    def add(self, features: np.ndarray) -> None:
        """[images, width]"""
        count = len(self.rows) + len(features)
        if self._fitted < self._final:
            self._whole.append(features)
            if count >= min(1.5 * self._fitted, self._final) or count <= _WIDTH // 4:
                return self.refit()
        self.rows = np.concatenate([self.rows, self._project(features)])

    def refit(self) -> None:
        """Let the images that came since the directions were last found have their say."""
        if sum(map(len, self._whole)) <= self._fitted:
            return
        whole = np.concatenate(self._whole)
        sample = whole[np.linspace(0, len(whole) - 1, min(len(whole), _SAMPLE)).astype(int)]
        self._space = Space.fit(self._taps, sample, np.ones(len(sample)))
        self._mix = prior_mix(self._space, sample)
        rows = self._space.project(sample, self._mix)
        values, vectors = np.linalg.eigh(rows @ rows.T)
        kept = np.flatnonzero(values > 1e-4)[-_WIDTH:]
        self._basis = rows.T @ (vectors[:, kept] / np.sqrt(values[kept]))
        self._fitted, self._whole = len(whole), [whole] if len(whole) < self._final else []
        self.rows = self._project(whole)

    def _project(self, features: np.ndarray) -> np.ndarray:
        """Of length 1, or else images outside the sample would be shorter than those in it."""
        rows = self._space.project(features, self._mix) @ self._basis
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-6))
