"""The head: ridge regression on the mixed features, in closed form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewfit.classifier.mix import OFFSET, learn_mix
from fewfit.classifier.space import Space
from fewfit.evaluation.folds import balance, copy_weights
from fewfit.features.taps import Tap

_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class RidgeHead:
    space: Space
    mix: np.ndarray  # [parts]
    ridge: float
    weight: np.ndarray  # float32 [width, classes], with the mix folded in
    bias: np.ndarray  # float32 [classes]

    def scores(self, features: np.ndarray) -> np.ndarray:
        """[..., width] to [..., classes]"""
        return self.space.project(features) @ self.weight + self.bias

    def direction(self, features: np.ndarray, label: int) -> np.ndarray:
        """[width]: what each of an image's centred features is multiplied by in a class's score."""
        lengths = self.space.lengths((features - self.space.centre) * self.space.scale)
        return self.weight[:, label] * self.space.scale / self.space.widened(lengths)


def fit_head(
    taps: Sequence[Tap], features: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> RidgeHead:
    """Every class from 0 up must occur. Each weighs the same, and copies count once."""
    shares = copy_weights(labels, groups)
    weights = balance(labels, shares)
    space = Space.fit(taps, features, weights)
    mix, ridge = learn_mix(space, features, labels, groups)
    solve = solve_by_images if len(features) <= features.shape[1] else solve_by_features
    weight, bias = solve(space, mix, ridge, features, labels, weights)
    weight = weight * space.widened(np.sqrt(mix))[:, None]
    bias = bias + _allowance(np.bincount(labels, shares))
    return RidgeHead(space, mix, ridge, weight.astype(np.float32), bias.astype(np.float32))


def _allowance(counts: np.ndarray) -> np.ndarray:
    """New images score lower on a class that was learnt from few, even if all weigh the same.

    This makes up for it. The constants were fitted on unbalanced draws of 2 and 6 classes.
    """
    shortfall = 2 / (counts + 2)
    return (0.4 + 0.8 / len(counts)) * (shortfall - shortfall.mean())


def solve_by_images(
    space: Space,
    mix: np.ndarray,
    ridge: float,
    features: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """One equation an image."""
    rows = space.project(features, mix)
    kernel = (rows @ rows.T).astype(float) + OFFSET
    kernel[np.diag_indices_from(kernel)] += ridge / weights
    dual = np.linalg.solve(kernel, _targets(labels, labels.max() + 1))
    return rows.T @ dual.astype(np.float32), OFFSET * dual.sum(axis=0)


def solve_by_features(
    space: Space,
    mix: np.ndarray,
    ridge: float,
    features: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The same solution from one equation a feature, in time linear in the images."""
    width, classes = features.shape[1] + 1, labels.max() + 1
    moments, products = np.zeros((width, width)), np.zeros((width, classes))
    for start in range(0, len(features), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        roots = np.sqrt(weights[chunk, None]).astype(np.float32)
        rows = space.project(features[chunk], mix)
        rows = np.hstack([rows * roots, np.float32(np.sqrt(OFFSET)) * roots])
        moments += rows.T @ rows
        products += rows.T @ (_targets(labels[chunk], classes) * roots)
    moments[np.diag_indices_from(moments)] += ridge
    solution = np.linalg.solve(moments, products)
    return solution[:-1], np.sqrt(OFFSET) * solution[-1]


def _targets(labels: np.ndarray, classes: int) -> np.ndarray:
    return (labels[:, None] == np.arange(classes)).astype(np.float32)
