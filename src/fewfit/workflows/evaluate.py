"""How well a fitted model does on labelled images that it has not seen."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from fewfit.classifier.testing import Answers, some
from fewfit.datasets.reading import read_data
from fewfit.errors import InputError
from fewfit.evaluation.held_out import Evaluation
from fewfit.inputs.imageset import ImageSet
from fewfit.inputs.labelled import LabelledData
from fewfit.inputs.options import ReadingOptions
from fewfit.progress import log
from fewfit.runtime.predictor import Predictor
from fewfit.workflows.saving import as_predictor


def evaluate(
    model: Predictor | str | os.PathLike[str],
    data: Any,
    labels: Iterable[Any] | None = None,
    *,
    device: str = "auto",
    label_column: str | None = None,
    path_column: str | None = None,
    group_column: str | None = None,
    encoding: str | None = None,
) -> Evaluation:
    """Measure a model's accuracy on labelled images that it has not seen.

    Classes are matched by name. Copies of its training images are left out, and so are images of
    their declared groups, and labels that are still as `predict` gave them. The keywords are those
    of [`fit`][fewfit.fit].

    Args:
        model: A model, its folder or an exported file.
        data: In any form that `fit` takes. Its test split is scored, or else its validation
            split, or else all of it.
        labels: One for each image, if `data` has none of its own.
    """
    predictor = as_predictor(model, device)
    # Read at once: the model's folder may be replaced while the images are listed.
    seen = predictor.seen()
    options = ReadingOptions(label_column, path_column, group_column, encoding)
    found = read_data(data, labels, options=options)
    images = images_to_test(found)
    check_overlap(predictor.names, images)
    tested = Answers.of(predictor, images, found)
    return tested.apart_from(seen) or tested.on_training_images()


def score_apart(model: Predictor, tests: LabelledData) -> Evaluation | None:
    """The test figure of a fit, which is what `evaluate` gives."""
    if not (evaluation := Answers.of(model, images_to_test(tests), tests).apart_from(model.seen())):
        log.warning(
            "There is no test figure: every test image is a copy of a training image, "
            "or in the group of one."
        )
    return evaluation


def images_to_test(found: LabelledData) -> ImageSet:
    return found.test or found.val or found.train


def own_tests(found: LabelledData, classes: Sequence[str]) -> LabelledData | None:
    """The data's test split, unless it has other classes, as a few-shot benchmark's does."""
    if found.test and set(classes).isdisjoint(found.test.classes):
        log.warning(
            "There is no test figure: none of the test classes (%s) is among those to learn.",
            some(found.test.classes),
        )
        return None
    # What was left out of this data is listed once, with the fit.
    return replace(found, skipped=(), tables=()) if found.test else None


def check_overlap(classes: Sequence[str], tests: ImageSet) -> None:
    if set(classes).isdisjoint(tests.classes):
        raise InputError(
            f"None of the test classes ({some(tests.classes)}) is among the model's "
            f"({some(classes)}). Classes are matched by name: rename the folders or labels."
        )
