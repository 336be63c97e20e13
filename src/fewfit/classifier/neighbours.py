"""The training images that the head finds most like an image."""

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.familiarity import spread_over_classes

_MOST_COMPARED = 1000


def as_compared(model: Classifier, features: np.ndarray) -> np.ndarray:
    """[images, width] to rows of length 1, whose products say how alike the head finds two."""
    return model.head.space.project(features, model.head.mix)


def nearest(
    model: Classifier, features: np.ndarray, count: int, among: np.ndarray | None = None
) -> list[list[tuple[int, float]]]:
    """For each of [images, width]: (row in the training set, cosine), the closest first.

    `among` is a mask over the training set.
    """
    training_set = model.training_set
    rows = np.arange(len(training_set)) if among is None else np.flatnonzero(among)
    if not len(rows):
        return [[] for _ in features]
    rows = rows[spread_over_classes(training_set.labels[rows], _MOST_COMPARED)]
    others = as_compared(model, training_set.features[rows])
    return [
        [(int(rows[i]), float(cosines[i])) for i in np.argsort(-cosines)[:count]]
        for cosines in as_compared(model, features) @ others.T
    ]
