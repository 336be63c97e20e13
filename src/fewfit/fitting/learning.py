"""Images to a classifier, with an estimate of its accuracy, for fit, teach and the page."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewfit.classifier.classifier import Classifier, FitRecord
from fewfit.classifier.stages import Stage, combined
from fewfit.classifier.training_set import TrainingSet, UnlabelledSet
from fewfit.errors import InputError
from fewfit.evaluation.decisions import check_decision
from fewfit.evaluation.folds import NEVER, assign_folds
from fewfit.evaluation.guesses import HOW_TO_CONFIRM, Guesses
from fewfit.evaluation.held_out import Evaluation
from fewfit.evaluation.likeness import once_each
from fewfit.features.encoder import Encoder
from fewfit.features.text import reads_texts
from fewfit.fitting.captions import embed_captions
from fewfit.fitting.cross_validation import cross_validate
from fewfit.fitting.embedding import check_none_lost, encode_set
from fewfit.fitting.gathering import Gathered, gather
from fewfit.fitting.lesson import Lesson, weighted_taps
from fewfit.fitting.stopping import calibrated, shares_reached
from fewfit.fitting.unlabelled import UnlabelledImages, as_taught, taught_labels
from fewfit.fitting.views import views_like, with_views
from fewfit.hardware import resolve_device
from fewfit.images.preprocessing import Preprocessing
from fewfit.inputs.imageset import ImageSet

FROZEN = ("auto", "none", "head")
_NONE = UnlabelledImages()


def learn(
    encoders: Sequence[Encoder],
    preprocessing: Preprocessing,
    images: ImageSet,
    settings: dict[str, Any],
    *,
    earlier: Classifier | None = None,
    unlabelled: UnlabelledImages = _NONE,
    teachers: Sequence[Encoder] = (),
    guesses: Guesses | None = None,
    integer_labels: bool = False,
    device: str = "auto",
    deadline: float | None = None,
    ray: str | None = None,
) -> Classifier:
    """Learn from `images`, and from all that an `earlier` model with these networks had.

    `teachers` help to label the `unlabelled` images, and are not kept. `settings` are recorded,
    and give the seed, the effort, the tuning, the stages, the descriptions and the decision.
    """
    where, seed, networks = resolve_device(device), settings["seed"], [*encoders, *teachers]
    encoded = encode_set(networks, preprocessing, images, where, ray)
    check_none_lost(images, encoded)
    taps = weighted_taps(networks, settings.get("weights"))
    all_taps = [tap for each in taps for tap in each]
    views = views_like(earlier, encoded, where) if earlier else None
    names, labelled, sources = gather(
        all_taps, encoded, guesses or {}, integer_labels, earlier, views
    )
    if positive := settings.get("positive"):
        check_decision(names, positive, settings["recall"])
    texts, captions = None, dict[str, np.ndarray]()
    if any(map(reads_texts, networks)):
        described = settings.get("descriptions", {})
        texts, captions = embed_captions(names, described, earlier.captions if earlier else {})
    if not earlier and settings["tune"] not in FROZEN:
        from fewfit.fitting.tuning import tune_networks

        networks, labelled = tune_networks(
            settings["tune"],
            networks,
            preprocessing,
            encoded.images,
            labelled,
            deadline,
            seed,
            where,
        )
    elif not earlier and settings["effort"] == "best":
        labelled = with_views(
            networks, all_taps, preprocessing, encoded, labelled, deadline, seed, where, ray
        )

    found, skipped, embedded = unlabelled.embed(networks, preprocessing, where, deadline, ray)
    found += earlier.unlabelled if earlier else UnlabelledSet.empty(labelled.features.shape[1])
    found, ties = unlabelled.usable(found, labelled, all_taps, preprocessing)
    # An early stage would rule the positive class out without the threshold that was set for it.
    stops = [len(encoders)] if positive else settings.get("stages", [len(encoders)])
    taught = taught_labels(found, names, labelled, all_taps)
    lesson = Lesson(taps, stops, labelled, texts, found.features, taught, ties)
    stages, learnt = lesson.fit()
    stages, reached, record = _validated(lesson, stages, Gathered(names, labelled, sources), seed)
    if positive:
        stages, record = _decided(stages[0], record, positive, settings["recall"])

    validation = record.validation
    counts = {"views": labelled.views.shape[1], "unlabelled": len(found), "reached": reached}
    model = Classifier(
        names=names,
        preprocessing=preprocessing,
        encoders=tuple(networks[: len(encoders)]),
        stages=tuple(stages),
        training_set=labelled,
        unlabelled=found,
        estimate=validation.whole_estimate if validation else None,
        decision=validation.decision if validation else None,
        captions=captions if any(map(reads_texts, encoders)) else {},
        settings={**settings, **counts},
        integer_labels=integer_labels,
        device=device,
        record=replace(
            record, skipped=encoded.skipped + skipped, embedded=encoded.embedded + embedded
        ),
    )
    return _without_teachers(model, learnt, settings.get("max_mb")) if teachers else model


def _validated(
    lesson: Lesson, stages: list[Stage], gathered: Gathered, seed: int
) -> tuple[list[Stage], list[float] | None, FitRecord]:
    """The stages calibrated, the share of images that reaches each, and their held-out results."""
    names, images, sources = gathered
    kept = images.tuned_on | images.guessed
    folds = assign_folds(images.labels, images.groups, seed=seed, kept=kept)
    held, others = cross_validate(lesson, folds)
    held = held.subset(once_each(images.pictures[held.rows], images.labels[held.rows]))
    rows, validation = held.rows, None
    stages = calibrated(stages, images.labels[rows], held, others, len(lesson.unlabelled))
    most = max(held, others, key=lambda each: len(each.rows))
    reached = shares_reached(most.answers(stages)) if len(most.rows) else None
    if len(rows):
        validation = Evaluation(
            protocol="cross-validation",
            classes=names,
            labels=images.labels[rows],
            probabilities=combined(held.answers(stages)).probabilities,
            groups=images.groups[rows],
            sources=tuple(sources[row] for row in rows),
            names=tuple(images.names[row] for row in rows),
        )
    notes = _notes(names, images, folds)
    return stages, reached, FitRecord(sources, validation, tuple(rows.tolist()), notes=notes)


def _decided(
    stage: Stage, record: FitRecord, positive: str, recall: float
) -> tuple[list[Stage], FitRecord]:
    """With the positive class's threshold in the head's bias, and in the held-out results."""
    if not record.validation:
        raise InputError(
            f"--positive sets its threshold on held-out images, and none of {positive!r} can be "
            "spared. Give at least two different images of each class."
        )
    validation = record.validation.with_decision(positive, recall)
    assert validation.decision
    bias = stage.head.bias.copy()
    bias[validation.classes.index(positive)] += validation.decision.shift / stage.logit_scale
    stage = replace(stage, head=replace(stage.head, bias=bias))
    return [stage], replace(record, validation=validation)


def _without_teachers(model: Classifier, learnt: np.ndarray, max_mb: float | None) -> Classifier:
    """The teachers' labels owe something to every labelled image, so `teach` may score none."""
    images, found, width = model.training_set, model.unlabelled, model.stages[-1].width
    model.training_set = replace(
        images,
        features=images.features[:, :width],
        views=images.views[..., :width],
        tuned_on=images.tuned_on | (learnt >= 0).any(),
    )
    model.unlabelled = UnlabelledSet.empty(width)
    room = max_mb - model.size_mb if max_mb else np.inf
    model.unlabelled = as_taught(found, learnt, model.names, width, room)
    return model


def _notes(names: tuple[str, ...], images: TrainingSet, folds: np.ndarray) -> tuple[str, ...]:
    untested = [
        names[label] for label in np.setdiff1d(images.labels, images.labels[folds != NEVER])
    ]
    notes, remedy = [], "Add a second, different image of each."
    if guesses := images.guessed.sum():
        notes.append(
            f"{guesses} labels are as `fewfit predict` gave them. They are learnt from, but "
            f"never scored. {HOW_TO_CONFIRM}"
        )
    if copies := len(images) - len(once_each(images.pictures, images.labels)):
        notes.append(f"Copies of other images: {copies} of {len(images)}. A picture counts once.")
    if images.tuned_on.any():
        remedy = "Images that tuned or taught the network cannot be held out: add new ones of each."
    if len(untested) == len(names):
        notes.append(f"No estimate can be made, as no class has an image to spare. {remedy}")
    elif untested:
        shown = ", ".join(untested[:10]) + (" and others" if len(untested) > 10 else "")
        notes.append(
            "There is no estimate for the whole model, as these classes have no image to spare: "
            f"{shown}. {remedy}"
        )
    return tuple(notes)
