"""How much each part of the features counts, learnt from the leave-one-out loss."""

import numpy as np

from fewfit.classifier.names import CaptionedTap
from fewfit.classifier.rows import EPSILON
from fewfit.classifier.space import Space
from fewfit.evaluation.calibration import USUAL_LOGIT_SCALE, softmax
from fewfit.evaluation.folds import balance, distinct
from fewfit.features.taps import Tap
from fewfit.hardware import one_blas_thread

_RIDGE = 0.1  # on the development tasks, 0.01 to 0.3 do alike
_MAX_IMAGES, _MAX_CLASSES = 400, 80
OFFSET = 10.0  # added to every kernel entry: an intercept that is all but free


def learn_mix(
    space: Space, features: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, float]:
    """The parts' weights, which sum to 1, and the ridge."""
    chosen = _sample(labels, groups)
    features = features[chosen].astype(np.float32)
    labels = np.unique(labels[chosen], return_inverse=True)[1]
    prior = prior_mix(space, features)
    if not 1 < labels.max() + 1 < len(labels):
        return prior, _RIDGE
    from scipy.optimize import minimize

    rows = space.project(features)
    kernels = np.stack([rows[:, part] @ rows[:, part].T for part in space.parts]).astype(float)
    start = np.log([*prior, _RIDGE, USUAL_LOGIT_SCALE])
    with one_blas_thread():
        found = minimize(
            loss_and_gradient,
            start,
            args=(start, kernels, labels),
            jac=True,
            method="L-BFGS-B",
            bounds=[(value - 5, value + 5) for value in start],
            options={"maxiter": 20, "ftol": 1e-4},
        ).x
    return softmax(found[:-2]), float(np.exp(found[-2]))


def prior_mix(space: Space, features: np.ndarray) -> np.ndarray:
    """The parts' weights where no label has a say."""
    weights = [
        tap.prior * (_trust(tap, features[:, part]) if tap.pooling == "output" else 1)
        for tap, part in zip(space.taps, space.parts, strict=True)
    ]
    return np.array(weights) / sum(weights)


def _trust(tap: Tap, outputs: np.ndarray) -> float:
    """A network's output counts for more, the more it varies over these images.

    To a network that saw photos, all handwriting is much the same thing, and what tells the
    classes apart is in its earlier layers. The curve was fitted on the development tasks.
    """
    outputs = outputs.astype(float)
    varying = outputs.var(axis=0).sum() / ((outputs**2).mean(axis=0).sum() + EPSILON)
    varying *= len(outputs) / max(1, len(outputs) - 1)
    # Outputs that were trained beside texts all share one large component.
    return 0.1 + 4 * min(varying * (2 if isinstance(tap, CaptionedTap) else 1), 1) ** 4


def _sample(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """One image of a group, since its copies would give it away, and few enough to be quick."""
    random = np.random.default_rng(0)
    rows = distinct(labels, groups)
    classes = random.permutation(np.unique(labels))[:_MAX_CLASSES]
    each = _MAX_IMAGES // len(classes)
    picks = [random.permutation(rows[labels[rows] == label])[:each] for label in classes]
    return np.concatenate(picks)


def left_out_correlation(
    space: Space,
    mix: np.ndarray,
    ridge: float,
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
) -> float:
    """Of a head's leave-one-out scores with the classes. 1 where a class has no image to spare."""
    chosen = _sample(labels, groups)
    labels = np.unique(labels[chosen], return_inverse=True)[1]
    spared = np.bincount(labels)[labels] > 1
    if len(np.unique(labels[spared])) < 2:
        return 1.0
    rows, weights = space.project(features[chosen], mix), balance(labels, np.ones(len(labels)))
    targets = np.eye(labels.max() + 1)[labels]
    *_, scores = _left_out(rows @ rows.T, ridge / weights, targets)
    return correlation(scores[spared], targets[spared], weights[spared])


def correlation(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """Over all the columns of two [images, classes], each about its own mean."""
    centred = (each - np.average(each, axis=0, weights=weights) for each in (scores, targets))
    first, second = (np.ravel(each * np.sqrt(weights)[:, None]) for each in centred)
    return float(first @ second / np.sqrt((first @ first) * (second @ second) + EPSILON))


def _left_out(
    kernel: np.ndarray, ridges: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Kernel ridge's inverse, its dual weights, and each image's scores had it been left out."""
    inverse = np.linalg.inv(kernel.astype(float) + OFFSET + np.diag(ridges))
    dual = inverse @ targets
    return inverse, dual, targets - dual / np.diag(inverse)[:, None]


def loss_and_gradient(
    point: np.ndarray, start: np.ndarray, kernels: np.ndarray, labels: np.ndarray
) -> tuple[float, np.ndarray]:
    """Cross-entropy of kernel ridge's leave-one-out scores, with a unit normal pull to `start`.

    `point` holds the logarithms of the parts' weights, the ridge and the scores' scale.
    """
    mix, (ridge, scale) = softmax(point[:-2]), np.exp(point[-2:])
    targets = np.eye(labels.max() + 1)[labels]
    weights = balance(labels, np.ones(len(labels)))
    counted = weights / weights.mean() * (np.bincount(labels)[labels] > 1)
    inverse, dual, scores = _left_out(np.tensordot(mix, kernels, 1), ridge / weights, targets)
    diagonal = np.diag(inverse)[:, None]
    probabilities = softmax(scale * scores)
    loss = -counted @ np.log((probabilities * targets).sum(axis=1) + 1e-300)

    by_scores = scale * counted[:, None] * (probabilities - targets)
    by_diagonal = (by_scores * dual / diagonal**2).sum(axis=1)
    by_kernel = inverse @ (by_scores / diagonal) @ dual.T - (inverse * by_diagonal) @ inverse
    by_mix = np.tensordot(kernels, by_kernel, 2)
    by_ridge = np.diag(by_kernel) @ (ridge / weights)
    gradient = np.array([*mix * (by_mix - by_mix @ mix), by_ridge, (by_scores * scores).sum()])
    away = point - start
    return float(loss + away @ away / 2), gradient + away
