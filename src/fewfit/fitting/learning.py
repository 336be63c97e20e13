"""Labelled images to a classifier, with an estimate of its accuracy, for fit and teach."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewfit.classifier.classifier import Classifier, FitRecord
from fewfit.classifier.familiarity import Familiarity
from fewfit.classifier.ridge import fit_head
from fewfit.classifier.training_set import TrainingSet
from fewfit.evaluation.calibration import USUAL_SHARPNESS, fit_sharpness, softmax
from fewfit.evaluation.folds import NEVER, assign_folds
from fewfit.evaluation.guesses import HOW_TO_CONFIRM, Guesses
from fewfit.evaluation.held_out import Evaluation
from fewfit.evaluation.likeness import once_each
from fewfit.features.encoder import Encoder
from fewfit.features.taps import Tap
from fewfit.fitting.cross_validation import cross_validate
from fewfit.fitting.embedding import check_none_lost, encode_set
from fewfit.fitting.gathering import Gathered, gather
from fewfit.fitting.views import views_like, with_views
from fewfit.hardware import resolve_device
from fewfit.images.preprocessing import Preprocessing
from fewfit.inputs.imageset import ImageSet

_FROZEN = ("none", "head")


def learn(
    encoders: Sequence[Encoder],
    preprocessing: Preprocessing,
    images: ImageSet,
    settings: dict[str, Any],
    *,
    earlier: Classifier | None = None,
    guesses: Guesses | None = None,
    integer_labels: bool = False,
    device: str = "auto",
    deadline: float | None = None,
    ray: str | None = None,
) -> Classifier:
    """Learn from `images`, and from all that an `earlier` model with these networks had.

    `settings` are recorded, and give the seed, the effort and the tuning.
    """
    where, seed = resolve_device(device), settings["seed"]
    encoded = encode_set(encoders, preprocessing, images, where, ray)
    check_none_lost(images, encoded)
    views = views_like(earlier, encoded, where) if earlier else None
    names, training_set, sources = gather(
        _taps(encoders), encoded, guesses or {}, integer_labels, earlier, views
    )
    if not earlier and settings["tune"] not in _FROZEN:
        from fewfit.fitting.tuning import tune_networks

        method, readable = settings["tune"], encoded.images
        encoders, training_set = tune_networks(
            method, encoders, preprocessing, readable, training_set, deadline, seed, where
        )
    elif not earlier and settings["effort"] == "best":
        training_set = with_views(
            encoders, preprocessing, encoded, training_set, deadline, seed, where, ray
        )

    taps, labels, groups = _taps(encoders), training_set.labels, training_set.groups
    folds = assign_folds(
        labels, groups, seed=seed, kept=training_set.tuned_on | training_set.guessed
    )
    rows, sharpness, validation = _held_out(taps, Gathered(names, training_set, sources), folds)
    data = taps, training_set.features, labels, groups
    return Classifier(
        names=names,
        preprocessing=preprocessing,
        encoders=tuple(encoders),
        head=fit_head(*data, views=training_set.views),
        sharpness=sharpness,
        familiarity=Familiarity.fit(*data),
        training_set=training_set,
        estimate=validation.estimate if validation else None,
        settings={**settings, "views": training_set.views.shape[1]},
        integer_labels=integer_labels,
        device=device,
        record=FitRecord(
            sources,
            validation,
            tuple(rows.tolist()),
            skipped=encoded.skipped,
            notes=_notes(names, training_set, folds),
            embedded=encoded.embedded,
        ),
    )


def _taps(encoders: Sequence[Encoder]) -> list[Tap]:
    return [tap for encoder in encoders for tap in encoder.record.taps]


def _held_out(
    taps: Sequence[Tap], gathered: Gathered, folds: np.ndarray
) -> tuple[np.ndarray, float, Evaluation | None]:
    """The rows that are scored, each picture once; the sharpness that they show; their scores."""
    names, images, sources = gathered
    data = taps, images.features, images.labels, images.groups
    rows, scores = cross_validate(*data, folds, images.views)
    once = once_each(images.pictures[rows], images.labels[rows])
    rows, scores = rows[once], scores[once]
    if not len(rows):
        return rows, USUAL_SHARPNESS, None
    sharpness = fit_sharpness(scores, images.labels[rows], np.ones(len(rows)))
    validation = Evaluation(
        protocol="cross-validation",
        classes=names,
        labels=images.labels[rows],
        probabilities=softmax(sharpness * scores),
        groups=images.groups[rows],
        sources=tuple(sources[row] for row in rows),
        names=tuple(images.names[row] for row in rows),
    )
    return rows, sharpness, validation


def _notes(names: tuple[str, ...], training_set: TrainingSet, folds: np.ndarray) -> tuple[str, ...]:
    untested = [
        names[label]
        for label in np.setdiff1d(training_set.labels, training_set.labels[folds != NEVER])
    ]
    notes = []
    if guesses := training_set.guessed.sum():
        notes.append(
            f"{guesses} labels are as `fewfit predict` gave them. They are learnt from, but "
            f"never scored. {HOW_TO_CONFIRM}"
        )
    if len(untested) == len(names):
        notes.append("No estimate can be made: that takes two different images of a class.")
    elif untested:
        shown = ", ".join(untested[:10]) + (" and others" if len(untested) > 10 else "")
        notes.append(f"The estimate leaves out classes that have no image to spare: {shown}.")
    return tuple(notes)
