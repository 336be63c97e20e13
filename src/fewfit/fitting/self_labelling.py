"""Which unlabelled images a head learns from, and as what."""

from collections.abc import Sequence

import numpy as np

from fewfit.classifier.mix import prior_mix
from fewfit.classifier.names import CaptionedTap
from fewfit.classifier.rows import spread_over_classes, unit
from fewfit.classifier.space import Space
from fewfit.evaluation.folds import balance
from fewfit.features.taps import Tap
from fewfit.features.text import LOGIT_SCALE
from fewfit.fitting.self_training import self_train

_MOST_LABELLED = 1500
_SURE = 0.5  # a guess that is likelier wrong than right teaches nothing


def self_label(
    taps: Sequence[Tap],
    features: np.ndarray,
    labels: np.ndarray,
    unlabelled: np.ndarray,
    texts: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The unlabelled rows that are worth learning from, and their classes' probabilities."""
    chosen = spread_over_classes(labels, _MOST_LABELLED)
    features, labels = features[chosen].astype(np.float32), labels[chosen]
    # From the labelled images alone, so that neither strangers nor one large class set the centre.
    space = Space.fit(taps, features, balance(labels, np.ones(len(labels))))
    both = np.concatenate([features, unlabelled], dtype=np.float32)
    zero_shot = None
    for tap, part in zip(taps, space.parts, strict=True):
        if texts is not None and isinstance(tap, CaptionedTap):
            zero_shot = LOGIT_SCALE * unit(both[:, part]) @ texts.T
    targets = np.zeros((len(both), labels.max() + 1), np.float32)
    targets[np.arange(len(labels)), labels] = 1
    guesses = self_train(space.project(both, prior_mix(space, features)), targets, zero_shot)
    assert guesses is not None
    guesses = guesses[len(labels) :].astype(np.float32)
    sure = np.flatnonzero(guesses.max(axis=1) > _SURE)
    return sure, guesses[sure]
