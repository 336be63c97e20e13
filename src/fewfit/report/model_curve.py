"""Would more labels help? Accuracy against images a class, by a quick ridge regression."""

from dataclasses import dataclass

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.neighbours import as_compared

_SHOTS = (1, 2, 4, 8, 16, 32)
_MOST_CLASSES, _MOST_IMAGES, _MOST_SHOTS = 40, 600, 64
_PREDICTIONS = 1500  # for each point, which leaves about one point of noise from the draws
_FEWEST_DRAWS, _MOST_DRAWS = 4, 30
_RIDGE, _OFFSET = 0.1, 10.0  # where the head's own search starts; an intercept that is all but free


@dataclass(frozen=True)
class Curve:
    shots: tuple[int, ...]
    accuracies: tuple[float, ...]  # with every class counted alike
    classes: int
    is_whole: bool  # whether it reaches as many images a class as the model has

    @property
    def gain(self) -> float:
        """What the last doubling of the images added."""
        half = np.interp(np.log(self.shots[-1] / 2), np.log(self.shots), self.accuracies)
        return self.accuracies[-1] - float(half)


def learning_curve(model: Classifier) -> Curve | None:
    """None unless a typical class has three unrelated images that may be scored."""
    training_set, random = model.training_set, np.random.default_rng(0)
    distinct = np.unique(training_set.groups, return_index=True)[1]
    distinct = random.permutation(
        distinct[~(training_set.tuned_on | training_set.guessed)[distinct]]
    )
    sizes = np.bincount(training_set.labels[distinct])
    classes = random.permutation(np.flatnonzero(sizes > 1))[:_MOST_CLASSES]
    if len(classes) < 2 or (typical := int(np.median(sizes[classes]))) < 3:
        return None
    each = min(_MOST_IMAGES // len(classes), _MOST_SHOTS + 1)
    members = [distinct[training_set.labels[distinct] == label][:each] for label in classes]
    labels = np.repeat(np.arange(len(classes)), [len(rows) for rows in members])
    rows = as_compared(model, training_set.features[np.concatenate(members)])
    kernel = (rows @ rows.T).astype(float) + _OFFSET

    most = min(typical, each) - 1
    shots = (*(shot for shot in _SHOTS if 1.3 * shot < most), most)
    accuracies = tuple(_accuracy(kernel, labels, shot, random) for shot in shots)
    return Curve(shots, accuracies, len(classes), typical <= each)


def _accuracy(
    kernel: np.ndarray, labels: np.ndarray, shot: int, random: np.random.Generator
) -> float:
    """Learn from `shot` images of each class and test on the others. `labels` are sorted."""
    sizes = np.bincount(labels)
    learnt = np.minimum(shot, sizes - 1)
    chosen = np.arange(len(labels)) - np.searchsorted(labels, labels) < learnt[labels]
    targets = np.eye(len(sizes))[labels[chosen]]
    ridges = np.diag(_RIDGE * learnt[labels[chosen]] / learnt.mean())
    weights = 1 / (sizes - learnt)[labels[~chosen]]
    found = []
    for _ in range(np.clip(_PREDICTIONS // len(weights), _FEWEST_DRAWS, _MOST_DRAWS)):
        order = np.lexsort((random.random(len(labels)), labels))
        support, query = order[chosen], order[~chosen]
        dual = np.linalg.solve(kernel[np.ix_(support, support)] + ridges, targets)
        right = (kernel[np.ix_(query, support)] @ dual).argmax(axis=1) == labels[query]
        found.append(np.average(right, weights=weights))
    return float(np.mean(found))
