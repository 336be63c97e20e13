"""What a fit's record says of its own labels."""

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.evaluation import likeness
from fewfit.evaluation.held_out import Evaluation, path_of


def validation(model: Classifier) -> Evaluation | None:
    """The held-out results, unless they are of one class: always answering it would score 100%."""
    held_out = model.record.validation if model.record else None
    return held_out if held_out and len(held_out.class_results) > 1 else None


def labels_of(model: Classifier | None) -> dict[str, str]:
    """The user's own, by content hash. A model may also have learnt from another's guesses."""
    if not model:
        return {}
    images = model.training_set
    rows = np.flatnonzero(~images.guessed)
    return {images.hashes[row]: model.names[images.labels[row]] for row in rows}


def conflicts(model: Classifier) -> list[dict[str, str]]:
    """For each picture whose copies carry different labels, the label of each copy."""
    images = model.training_set
    sources = model.record.sources if model.record else (None,) * len(images)
    labels = [model.names[label] for label in images.labels]
    paths = list(map(path_of, sources, images.names))
    return list(likeness.conflicts(images.pictures, labels, paths))
