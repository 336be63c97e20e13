"""How well a fitted model does on labelled images that it has not seen."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from fewfit.classifier.testing import Answers, some
from fewfit.datasets.reading import read_data
from fewfit.errors import InputError
from fewfit.evaluation.held_out import Evaluation
from fewfit.inputs.imageset import ImageSet, Skipped
from fewfit.inputs.labelled import LabelledData
from fewfit.progress import log
from fewfit.runtime.predictor import Predictor
from fewfit.workflows.saving import as_predictor


def evaluate(
    model: Predictor | str | os.PathLike[str],
    data: Any,
    labels: Iterable[Any] | None = None,
    *,
    device: str = "auto",
) -> Evaluation:
    """Score a model on `data`: its test split, or else its validation split, or else all of it.

    Classes are matched by name. Copies of its training images are left out, and so are images of
    their declared groups.
    """
    predictor = as_predictor(model, device)
    # Read at once: the model's folder may be replaced while the images are listed.
    seen = predictor.seen()
    found = read_data(data, labels)
    images = images_to_test(found)
    check_overlap(predictor.names, images)
    tested = Answers.of(predictor, images, found.skipped)
    return tested.apart_from(seen) or tested.on_training_images()


def score_apart(
    model: Predictor, tests: ImageSet, unlisted: tuple[Skipped, ...] = ()
) -> Evaluation | None:
    """The test figure of a fit, which is what `evaluate` gives."""
    if not (evaluation := Answers.of(model, tests, unlisted).apart_from(model.seen())):
        log.warning(
            "There is no test figure: every test image is a copy of a training image, "
            "or in the group of one."
        )
    return evaluation


def images_to_test(found: LabelledData) -> ImageSet:
    return found.test or found.val or found.train


def own_tests(found: LabelledData, classes: Sequence[str]) -> ImageSet | None:
    """The data's test split, unless it has other classes, as a few-shot benchmark's does."""
    if found.test and set(classes).isdisjoint(found.test.classes):
        log.warning(
            "There is no test figure: none of the test classes (%s) is among those to learn.",
            some(found.test.classes),
        )
        return None
    return found.test


def check_overlap(classes: Sequence[str], tests: ImageSet) -> None:
    if set(classes).isdisjoint(tests.classes):
        raise InputError(
            f"None of the test classes ({some(tests.classes)}) is among the model's "
            f"({some(classes)}). Classes are matched by name: rename the folders or labels."
        )
