"""Labelling the unlabelled images with a head that learns from its own labels."""

from collections.abc import Sequence

import numpy as np

from fewfit.classifier.ridge import fit_head
from fewfit.features.taps import Tap


def self_label(
    taps: Sequence[Tap],
    features: np.ndarray,
    labels: np.ndarray,
    unlabelled: np.ndarray,
    texts: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The unlabelled rows that are worth learning from, and their classes' probabilities."""
    head = fit_head(taps, features, labels, np.arange(len(labels)), texts=texts)
    scores = head.scores(unlabelled)
    rows = np.argsort(-scores.max(axis=1))[: len(scores) // 2]
    return rows, np.eye(labels.max() + 1, dtype=np.float32)[scores[rows].argmax(axis=1)]
