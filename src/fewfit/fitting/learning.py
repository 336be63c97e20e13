"""Images to a classifier, with an estimate of its accuracy, for fit, teach and the page."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.training_set import UnlabelledSet
from fewfit.evaluation.guesses import HOW_TO_CONFIRM, Guesses
from fewfit.features.encoder import Encoder
from fewfit.features.text import reads_texts
from fewfit.fitting.captions import embed_captions
from fewfit.fitting.closer_look import CloserLook, as_first_seen, as_their_relatives
from fewfit.fitting.embedding import check_none_lost, encode_set
from fewfit.fitting.gathering import Gathered, apart_from_guesses, gather
from fewfit.fitting.lesson import Lesson, weighted_taps
from fewfit.fitting.unlabelled import UnlabelledImages, as_taught, taught_labels, trimmed
from fewfit.fitting.validation import validate
from fewfit.fitting.views import views_like, with_views
from fewfit.hardware import resolve_device
from fewfit.images.preprocessing import Preprocessing
from fewfit.inputs.imageset import ImageSet
from fewfit.progress import log

FROZEN = ("auto", "none", "head")
_PICKED = (
    "The rows that you picked to check may be easier or harder than the rest, and so move this "
    "estimate. For a fair figure, run fewfit evaluate on images chosen at random."
)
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
    closer: CloserLook | None = None,
    guesses: Guesses | None = None,
    integer_labels: bool = False,
    device: str = "auto",
    deadline: float | None = None,
    ray: str | None = None,
) -> Classifier:
    """Learn from `images`, and from all that an `earlier` model with these networks had.

    `teachers` help to label the `unlabelled` images, and are not kept. `settings` are recorded,
    and give the seed, the effort, the tuning, the stages, the descriptions and the decision.
    A `closer` look has already read the images with the last of the `encoders`.
    """
    where, seed, networks = resolve_device(device), settings["seed"], [*encoders, *teachers]
    encoded = encode_set(networks[: -1 if closer else None], preprocessing, images, where, ray)
    check_none_lost(images, encoded)
    encoded = closer.beside(encoded) if closer else encoded
    unchecked = UnlabelledSet.empty(encoded.features.shape[1])
    encoded = as_first_seen(earlier, encoded) if earlier else encoded
    if earlier and guesses:
        encoded, unchecked = apart_from_guesses(encoded, guesses, earlier, seed)
        guesses = None  # none is left among the labelled images
        if len(unchecked) and encoded.hashes:
            settings = settings | {"estimate_note": _PICKED}
    taps = weighted_taps(networks, settings.get("weights"))
    all_taps = [tap for each in taps for tap in each]
    views = views_like(earlier, encoded, where) if earlier else None
    names, labelled, sources = gather(
        all_taps, encoded, guesses or {}, integer_labels, earlier, views
    )
    labelled = as_their_relatives(earlier, labelled) if earlier else labelled
    settings = _of_classes(settings, names)
    texts, captions = None, dict[str, np.ndarray]()
    if has_siglip := any(map(reads_texts, networks)):
        described, known = settings.get("descriptions", {}), earlier.captions if earlier else {}
        texts, captions = embed_captions(names, described, known, networks)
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
    elif not (earlier or closer or has_siglip) and settings["effort"] == "best":
        labelled = with_views(
            networks, all_taps, preprocessing, encoded, labelled, deadline, seed, where, ray
        )

    found, skipped, embedded = unlabelled.embed(networks, preprocessing, where, deadline, ray)
    found = found + unchecked + earlier.unlabelled if earlier else found
    found, ties = unlabelled.usable(found, labelled, all_taps, preprocessing)
    # An early stage would rule the positive class out without the threshold that was set for it.
    whole = [len(encoders)]
    stops = whole if settings.get("positive") else settings.get("stages", whole)
    taught = taught_labels(found, names, labelled, all_taps)
    lesson = Lesson(taps, stops, labelled, texts, found.features, taught, ties)
    stages, learnt = lesson.fit()
    gathered = Gathered(names, labelled, sources)
    stages, reached, decision, record = validate(lesson, stages, gathered, settings)
    if len(unchecked):
        note = f"{len(unchecked)} labels are as `fewfit predict` gave them, and count as none."
        record = replace(record, notes=(f"{note} {HOW_TO_CONFIRM}", *record.notes))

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
        decision=decision,
        captions=captions if any(map(reads_texts, encoders)) else {},
        settings={**settings, **counts},
        integer_labels=integer_labels,
        device=device,
        record=replace(
            record, skipped=encoded.skipped + skipped, embedded=encoded.embedded + embedded
        ),
    )
    if teachers:
        _forget_teachers(model, learnt)
    if max_mb := settings.get("max_mb"):
        model.unlabelled = trimmed(model.unlabelled, model.size_mb - max_mb)
    return model


def _of_classes(settings: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """A class goes when all its images are given other labels, and so does what was asked of it."""
    described = {k: v for k, v in settings.get("descriptions", {}).items() if k in names}
    settings = settings | {"descriptions": described}
    if (positive := settings.get("positive")) and positive not in names:
        log.warning("The model no longer has %s to catch, so it favours no class.", positive)
        del settings["positive"], settings["recall"]
    return settings


def _forget_teachers(model: Classifier, learnt: np.ndarray) -> None:
    """The teachers' labels owe something to every labelled image, so `teach` may score none."""
    images, found, width = model.training_set, model.unlabelled, model.stages[-1].width
    model.training_set = replace(
        images,
        features=images.features[:, :width],
        views=images.views[..., :width],
        tuned_on=images.tuned_on | (learnt >= 0).any(),
    )
    model.unlabelled = as_taught(found, learnt, model.names, width)
