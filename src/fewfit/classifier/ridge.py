"""The head: ridge regression on the mixed features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewfit.classifier.familiarity import spread_over_classes
from fewfit.classifier.mix import learn_mix
from fewfit.classifier.solvers import Regression
from fewfit.classifier.space import Space
from fewfit.evaluation.folds import balance, copy_weights
from fewfit.features.taps import Tap

_MOST_SAMPLED = 8000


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
    taps: Sequence[Tap],
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    among: np.ndarray | None = None,
    views: np.ndarray | None = None,
) -> RidgeHead:
    """Every class from 0 up must occur. Each weighs the same, and copies count once.

    `among` is a mask of the images to learn from. `views`, [images, views, width], count as copies.
    """
    among = np.ones(len(labels), bool) if among is None else among
    if views is not None and views.size:
        features = np.concatenate([features, *views.swapaxes(0, 1)])
        labels, groups, among = (np.resize(each, len(features)) for each in (labels, groups, among))
    rows = np.flatnonzero(among)
    labels, groups = labels[rows], groups[rows]
    shares = copy_weights(labels, groups)
    space, mix, ridge = _settings(taps, features, rows, labels, groups)
    regression = Regression(space, mix, ridge, features, rows, labels, balance(labels, shares))
    weight, bias = regression.solve()
    weight = weight * space.widened(np.sqrt(mix))[:, None]
    bias = bias + _allowance(np.bincount(labels, shares))
    return RidgeHead(space, mix, ridge, weight.astype(np.float32), bias.astype(np.float32))


def _settings(
    taps: Sequence[Tap],
    features: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
) -> tuple[Space, np.ndarray, float]:
    """The space, the mix and the ridge, for which a sample of each class is enough."""
    chosen = spread_over_classes(labels, _MOST_SAMPLED)
    features, labels, groups = features[rows[chosen]], labels[chosen], groups[chosen]
    space = Space.fit(taps, features, balance(labels, copy_weights(labels, groups)))
    return space, *learn_mix(space, features, labels, groups)


def _allowance(counts: np.ndarray) -> np.ndarray:
    """New images score lower on a class that was learnt from few, even if all weigh the same.

    This makes up for it. The constants were fitted on unbalanced draws of 2 and 6 classes.
    """
    shortfall = 2 / (counts + 2)
    return (0.4 + 0.8 / len(counts)) * (shortfall - shortfall.mean())
