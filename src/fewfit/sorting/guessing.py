"""Guesses for a whole folder, from the classes' names, any labels, and the folder itself."""

import numpy as np

from fewfit.features.text import LOGIT_SCALE
from fewfit.fitting.self_training import SAMPLE, self_train
from fewfit.sorting.pool import Features

_FEWEST_NAMED = 24  # images that the names must have been tried on
_SMALL_SHARE = 0.15  # beside the large networks; 0 to 0.3 did alike on the development tasks


def guess(
    features: Features, labels: np.ndarray, classes: int, texts: np.ndarray | None
) -> np.ndarray | None:
    """Probabilities, [rows, classes], or None while there is nothing to go by.

    `labels` has -1 for an image with none. `texts`, [classes, width], describe the classes.
    The large networks guess for the images that they have seen, and so teach the small one.
    """
    seen, zero_shot, taught = features.large_rows, None, None
    if texts is not None and len(seen) >= min(_FEWEST_NAMED, len(labels) / 2) > 0:
        zero_shot = LOGIT_SCALE * features.embeddings @ texts.T
    targets = (labels[:, None] == np.arange(classes)).astype(np.float32)
    # Until they have seen most of the labelled images, the small network knows more.
    if zero_shot is not None or (len(seen) and targets[seen].sum() >= 0.8 * targets.sum()):
        shares = (1 - _SMALL_SHARE) ** 0.5, _SMALL_SHARE**0.5
        rows = np.hstack([shares[0] * features.large, shares[1] * features.small[seen]])
        taught = self_train(rows, targets[seen], zero_shot)
    if taught is None:
        return self_train(features.small, targets, None)
    if len(seen) == len(labels):
        return taught[np.argsort(seen)]
    teachers = np.flatnonzero(labels[seen] < 0)[:SAMPLE]
    targets[seen[teachers]] = taught[teachers]
    found = self_train(features.small, targets, None)
    found = np.full_like(targets, 1 / classes) if found is None else found
    found[seen] = taught
    return found
