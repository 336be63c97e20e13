"""From remembered features to a classifier, with an estimate of its accuracy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewfit.classifier.classifier import Classifier, FitRecord
from fewfit.classifier.familiarity import Familiarity
from fewfit.classifier.ridge import fit_head
from fewfit.classifier.training_set import TrainingSet, chunks
from fewfit.evaluation.calibration import USUAL_SHARPNESS, fit_sharpness, softmax
from fewfit.evaluation.folds import NEVER, assign_folds, copy_weights
from fewfit.evaluation.held_out import Evaluation
from fewfit.features.encoder import Encoder
from fewfit.features.taps import Tap
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source
from fewfit.progress import progress

# Once this many are held out, further folds would narrow the interval by little.
_ENOUGH_HELD_OUT = 4000


def learn(
    encoders: Sequence[Encoder],
    preprocessing: Preprocessing,
    names: tuple[str, ...],
    training_set: TrainingSet,
    sources: Sequence[Source | None],
    settings: dict[str, Any],
) -> Classifier:
    """`sources` go with the memory's images; `settings` are recorded, and give the seed."""
    taps = [tap for encoder in encoders for tap in encoder.record.taps]
    folds = assign_folds(
        training_set.labels, training_set.groups, seed=settings["seed"], kept=training_set.tuned_on
    )
    data = taps, training_set.features, training_set.labels, training_set.groups
    rows, scores = cross_validate(*data, folds, training_set.views)
    sharpness, validation = USUAL_SHARPNESS, None
    if len(rows):
        labels, groups = training_set.labels[rows], training_set.groups[rows]
        sharpness = fit_sharpness(scores, labels, copy_weights(labels, groups))
        validation = Evaluation(
            protocol="cross-validation",
            classes=names,
            labels=labels,
            probabilities=softmax(sharpness * scores),
            groups=groups,
            sources=tuple(sources[row] for row in rows),
            names=tuple(training_set.names[row] for row in rows),
        )
    head = fit_head(*data, views=training_set.views)
    notes = _notes(names, training_set, folds)
    return Classifier(
        names=names,
        preprocessing=preprocessing,
        encoders=tuple(encoders),
        head=head,
        sharpness=sharpness,
        familiarity=Familiarity.fit(*data),
        training_set=training_set,
        estimate=validation.estimate if validation else None,
        settings={**settings, "views": training_set.views.shape[1]},
        record=FitRecord(tuple(sources), validation, tuple(rows.tolist()), notes=notes),
    )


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


def _notes(names: tuple[str, ...], training_set: TrainingSet, folds: np.ndarray) -> tuple[str, ...]:
    untested = [
        names[label]
        for label in np.setdiff1d(training_set.labels, training_set.labels[folds != NEVER])
    ]
    if len(untested) == len(names):
        return ("No estimate can be made: that takes two different images of a class.",)
    if untested:
        shown = ", ".join(untested[:10]) + (" and others" if len(untested) > 10 else "")
        return (f"The estimate leaves out classes that have no image to spare: {shown}.",)
    return ()
