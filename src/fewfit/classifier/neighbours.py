"""The training images that the head finds most like an image."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.rows import spread_over_classes

_MOST_COMPARED = 1000


def as_compared(model: Classifier, features: np.ndarray) -> np.ndarray:
    """[images, width] to rows of length 1, whose products say how alike the head finds two."""
    head = (model.stage_reading(features) or model.stages[-1]).head
    return head.space.project(features, head.mix)


def nearest(
    model: Classifier, features: Iterable[Any], count: int, among: np.ndarray | None = None
) -> list[list[tuple[int, float]]]:
    """For each image: (row in the training set, cosine), the closest first.

    An image's `features` may end where it stopped. `among` is a mask over the training set.
    """
    training_set = model.training_set
    rows = np.arange(len(training_set)) if among is None else np.flatnonzero(among)
    if not len(rows):
        return [[] for _ in features]
    rows = rows[spread_over_classes(training_set.labels[rows], _MOST_COMPARED)]

    @cache
    def others(width: int) -> np.ndarray:
        return as_compared(model, training_set.features[rows, :width])

    return [
        [(int(rows[i]), float(cosines[i])) for i in np.argsort(-cosines)[:count]]
        for cosines in (others(len(each)) @ as_compared(model, each) for each in features)
    ]
