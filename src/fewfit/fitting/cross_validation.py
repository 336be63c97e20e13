"""Scores for training images from heads that were fitted without them."""

from collections.abc import Sequence

import numpy as np

from fewfit.classifier.ridge import fit_head
from fewfit.classifier.training_set import chunks
from fewfit.evaluation.folds import NEVER
from fewfit.features.taps import Tap
from fewfit.progress import progress

# Once this many are held out, further folds would narrow the interval by little.
_ENOUGH_HELD_OUT = 4000


def cross_validate(
    taps: Sequence[Tap],
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    folds: np.ndarray,
    views: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that were held out, and their scores from heads that were fitted without them.

    Centring, scaling, the mix and the ridge are all found anew in each fold.
    """
    scores = np.zeros((len(labels), labels.max() + 1), np.float32)
    done = np.zeros(len(labels), bool)
    numbers = np.unique(folds[folds != NEVER])
    with progress("Cross-validating", len(numbers)) as advance:
        for number in numbers:
            if done.sum() < _ENOUGH_HELD_OUT:
                head = fit_head(taps, features, labels, groups, folds != number, views)
                held = np.flatnonzero(folds == number)
                for chunk in chunks(len(held)):
                    scores[held[chunk]] = head.scores(features[held[chunk]])
                done[held] = True
            advance(1)
    return np.flatnonzero(done), scores[done]
