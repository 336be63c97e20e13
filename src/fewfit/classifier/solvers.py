"""Three ways to one ridge regression. The shape of the features says which is used."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fewfit.classifier.mix import OFFSET
from fewfit.classifier.rows import chunks
from fewfit.classifier.space import Space
from fewfit.progress import log

# A closed form takes the square of its equations in memory, and their cube in time.
_MOST_EQUATIONS = 5000
_LANDMARKS = 2000
_TOLERANCE, _MOST_PASSES = 0.01, 60
_PASS_CHUNK = 256  # images; a pass is bound by memory, and twice as fast in chunks this small
# The intercept as a feature. At the root of OFFSET it would drown the others in float32.
_CONSTANT = 0.1

Solution = tuple[np.ndarray, np.ndarray]  # weight [width, classes] and bias [classes]


@dataclass(frozen=True, eq=False)
class Regression:
    """It learns from some `rows` of the features, which saves a fold from copying them."""

    space: Space
    mix: np.ndarray
    ridge: float
    features: np.ndarray
    rows: np.ndarray
    targets: np.ndarray  # float32 [rows, classes]
    weights: np.ndarray

    def solve(self) -> Solution:
        images, width = len(self.rows), self.features.shape[1]
        if min(images, width) > _MOST_EQUATIONS:
            return self.by_gradients()
        return self.by_images() if images <= width else self.by_features()

    def by_images(self) -> Solution:
        """One equation an image."""
        rows = np.concatenate([self._projected(chunk) for chunk in chunks(len(self.rows))])
        kernel = (rows @ rows.T).astype(float) + OFFSET
        kernel[np.diag_indices_from(kernel)] += self.ridge / self.weights
        dual = np.linalg.solve(kernel, self.targets)
        return rows.T @ dual.astype(np.float32), OFFSET * dual.sum(axis=0)

    def by_features(self) -> Solution:
        """One equation a feature, from one pass over the images."""
        width, classes = self.features.shape[1] + 1, self.targets.shape[1]
        moments, products = np.zeros((width, width)), np.zeros((width, classes))
        for rows, targets in self._weighted(np.sqrt(OFFSET)):
            moments += rows.T @ rows
            products += rows.T @ targets
        moments[np.diag_indices_from(moments)] += self.ridge
        solution = np.linalg.solve(moments, products)
        return solution[:-1], np.sqrt(OFFSET) * solution[-1]

    def by_gradients(self) -> Solution:
        """The same equations by preconditioned conjugate gradients, with a pass for each step."""
        penalty = np.full((self.features.shape[1] + 1, 1), self.ridge, np.float32)
        penalty[-1] *= _CONSTANT**2 / OFFSET
        precondition, tiny = self._preconditioner(), np.finfo(np.float32).tiny
        residual = np.zeros((len(penalty), self.targets.shape[1]), np.float32)
        for rows, targets in self._weighted(_CONSTANT, _PASS_CHUNK):
            residual += rows.T @ targets
        solution, direction = np.zeros_like(residual), precondition(residual)
        errors = (residual * direction).sum(axis=0)  # [classes]
        enough = _TOLERANCE**2 * errors.sum()
        for _ in range(_MOST_PASSES):
            effect = penalty * direction
            for rows, _targets in self._weighted(_CONSTANT, _PASS_CHUNK):
                effect += rows.T @ (rows @ direction)
            step = errors / ((direction * effect).sum(axis=0) + tiny)
            solution += step * direction
            residual -= step * effect
            downhill = precondition(residual)
            before, errors = errors, (residual * downhill).sum(axis=0)
            if errors.sum() <= enough:
                break
            direction = downhill + errors / (before + tiny) * direction
        else:
            log.warning(
                "The head's solver had not converged after %d passes, so the model may be less "
                "accurate than these images allow. Its estimate describes it as it is.",
                _MOST_PASSES,
            )
        return solution[:-1], _CONSTANT * solution[-1]

    def _preconditioner(self) -> Callable[[np.ndarray], np.ndarray]:
        """The inverse of the moments of a sample of the images, by Woodbury's identity."""
        chances = np.minimum(1, _LANDMARKS * self.weights / self.weights.sum())
        drawn = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
        rows = _extended(self._projected(drawn), _CONSTANT, (self.weights / chances)[drawn])
        values, vectors = np.linalg.eigh(rows @ rows.T)
        # This stands for the directions that the sample misses. Rounding sets its lower limit.
        floor = max(self.ridge + float(np.median(values)), 1e-4 * float(values[-1]))
        basis = (vectors / np.sqrt(values + floor)).T @ rows
        return lambda residual: residual - basis.T @ (basis @ residual)

    def _weighted(
        self, constant: float, size: int | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Chunks of rows and their targets, each times the root of its weight."""
        for chunk in chunks(len(self.rows), size):
            weights = self.weights[chunk]
            targets = self.targets[chunk] * np.sqrt(weights[:, None]).astype(np.float32)
            yield _extended(self._projected(chunk), constant, weights), targets

    def _projected(self, chosen: slice | np.ndarray) -> np.ndarray:
        return self.space.project(self.features[self.rows[chosen]], self.mix)


def _extended(rows: np.ndarray, constant: float, weights: np.ndarray) -> np.ndarray:
    """The rows with the intercept's constant after them, times the roots of their weights."""
    rows = np.hstack([rows, np.full((len(rows), 1), constant, np.float32)])
    rows *= np.sqrt(weights[:, None]).astype(np.float32)
    return rows
