"""The training images that the head finds most like an image."""

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.familiarity import spread_over_classes

_MOST_COMPARED = 1000


def nearest(
    model: Classifier, features: np.ndarray, count: int, among: np.ndarray | None = None
) -> list[list[tuple[int, float]]]:
    """For each of [images, width]: (row in the memory, cosine), the closest first.

    `among` is a mask over the memory.
    """
    training_set, head = model.training_set, model.head
    rows = np.arange(len(training_set)) if among is None else np.flatnonzero(among)
    if not len(rows):
        return [[] for _ in features]
    rows = rows[spread_over_classes(training_set.labels[rows], _MOST_COMPARED)]
    others = head.space.project(training_set.features[rows], head.mix)
    return [
        [(int(rows[i]), float(cosines[i])) for i in np.argsort(-cosines)[:count]]
        for cosines in head.space.project(features, head.mix) @ others.T
    ]
