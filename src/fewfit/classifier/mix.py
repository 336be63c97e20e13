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
    inverse = np.linalg.inv(np.tensordot(mix, kernels, 1) + OFFSET + np.diag(ridge / weights))
    dual, diagonal = inverse @ targets, np.diag(inverse)[:, None]
    scores = targets - dual / diagonal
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
