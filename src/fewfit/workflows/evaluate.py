"""How well a fitted model does on labelled images that it has not seen."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fewfit.classifier.training_set import short_name
from fewfit.datasets.reading import read_data
from fewfit.errors import InputError
from fewfit.evaluation.held_out import Evaluation
from fewfit.evaluation.likeness import copy_groups
from fewfit.images.sources import hash_of
from fewfit.inputs.imageset import ImageSet, Skipped
from fewfit.inputs.labelled import LabelledData
from fewfit.progress import log, progress
from fewfit.runtime.batching import threaded
from fewfit.runtime.predictor import SEEN_DIGITS, Predictor
from fewfit.workflows.saving import as_predictor

if TYPE_CHECKING:
    from fewfit.classifier.classifier import Classifier
    from fewfit.fitting.embedding import EncodedSet


def evaluate(
    model: Predictor | str | os.PathLike[str],
    data: Any,
    labels: Iterable[Any] | None = None,
    *,
    device: str = "auto",
) -> Evaluation:
    """Score a model on `data`: its test split, or else its validation split, or else all of it.

    Classes are matched by name. Files that the model was fitted on are left out.
    """
    predictor = as_predictor(model, device)
    # Read at once: the model's folder may be replaced while the images are listed and hashed.
    seen, trained = predictor.seen(), predictor.seen_groups()
    found = read_data(data, labels)
    images = images_to_test(found)
    check_overlap(predictor.names, images)
    hashes = [digest[:SEEN_DIGITS] for digest in threaded(hash_of, images.sources)]
    if images is not found.train:
        trained |= {group for group in found.train.groups if group is not None}
    pairs = enumerate(zip(hashes, images.groups, strict=True))
    fresh = [i for i, (digest, group) in pairs if digest not in seen and group not in trained]
    notes = []
    if not any(hashes[i] for i in fresh) and len(fresh) < len(images):
        fresh = list(range(len(images)))
        notes = ["These are the training images, so this figure says nothing about new ones."]
    elif left := len(images) - len(fresh):
        notes = [f"Left out {left} images that the model was fitted on, or that share their group."]

    read, rows, skipped = [], [], list(found.skipped)
    with progress("Evaluating", len(fresh)) as advance:
        for i, result in zip(fresh, predictor.stream(images.subset(fresh).sources), strict=True):
            advance(1)
            if result.probabilities is None:
                skipped.append(Skipped(result.path or f"image {i}", result.reason))
            else:
                read.append(i)
                rows.append(result.probabilities)
    _check_any_read(len(read), skipped)
    groups = np.unique([images.groups[i] or hashes[i] for i in read], return_inverse=True)[1]
    evaluation = _evaluation(predictor, images.subset(read), np.array(rows), groups, notes)
    return replace(evaluation, skipped=tuple(skipped))


def score_apart(
    model: "Classifier", training: "EncodedSet", tests: ImageSet, unlisted: tuple[Skipped, ...] = ()
) -> Evaluation | None:
    """The test figure of a fit, which can also leave out near-copies of its training images."""
    from fewfit.fitting.embedding import encode_set, known_as

    encoded = encode_set(model.encoders, model.preprocessing, tests, model.device)
    _check_any_read(len(encoded.images), encoded.skipped)
    signatures = np.concatenate([training.signatures, encoded.signatures])
    groups = copy_groups(signatures, training.images.groups + encoded.images.groups)
    trained, groups = np.split(groups, [len(training.images)])
    copied, declared = np.isin(groups, trained), model.seen_groups()
    copied |= [group in declared for group in encoded.images.groups]
    if len(model.training_set) > len(
        training.images
    ):  # it was taught, and remembers more than these
        copied |= known_as(model, encoded) >= 0
    apart = np.flatnonzero(~copied)
    if not len(apart):
        log.warning("There is no test figure: every test image is a copy of a training image.")
        return None
    copies = len(groups) - len(apart)
    notes = [f"Left out {copies} test images that are copies of training images."] if copies else []
    chunks = np.array_split(apart, len(apart) // 1024 + 1)
    probabilities = np.concatenate([model.probabilities(encoded.features[at]) for at in chunks])
    images = encoded.images.subset(apart)
    evaluation = _evaluation(model, images, probabilities, groups[apart], notes)
    return replace(evaluation, skipped=unlisted + encoded.skipped)


def images_to_test(found: LabelledData) -> ImageSet:
    return found.test or found.val or found.train


def own_tests(found: LabelledData, classes: Sequence[str]) -> ImageSet | None:
    """The data's test split, unless it has other classes, as a few-shot benchmark's does."""
    if found.test and set(classes).isdisjoint(found.test.classes):
        log.warning(
            "There is no test figure: none of the test classes (%s) is among those to learn.",
            _some(found.test.classes),
        )
        return None
    return found.test


def check_overlap(classes: Sequence[str], tests: ImageSet) -> None:
    if set(classes).isdisjoint(tests.classes):
        raise InputError(
            f"None of the test classes ({_some(tests.classes)}) is among the model's "
            f"({_some(classes)}). Classes are matched by name: rename the folders or labels."
        )


def _evaluation(
    model: Predictor,
    images: ImageSet,
    probabilities: np.ndarray,
    groups: np.ndarray,
    notes: list[str],
) -> Evaluation:
    new = tuple(sorted(set(images.classes) - set(model.names)))
    absent = sorted(set(model.names) - set(images.classes))
    if new:
        notes = [*notes, f"Counted as errors, since the model lacks their class: {_some(new)}."]
    if absent:
        notes = [*notes, f"There are no test images of: {_some(absent)}."]
    position = {name: number for number, name in enumerate(model.names + new)}
    return Evaluation(
        protocol="test",
        classes=model.names + new,
        labels=np.array([position[label] for label in images.labels]),
        probabilities=probabilities,
        groups=groups,
        sources=images.sources,
        names=tuple(short_name(source, i) for i, source in enumerate(images.sources)),
        notes=tuple(notes),
    )


def _check_any_read(count: int, skipped: Sequence[Skipped]) -> None:
    if not count:
        raise InputError(
            f"No test image is readable ({skipped[-1].path}: {skipped[-1].reason}). Replace them."
        )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
