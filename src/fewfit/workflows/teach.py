"""Add images or classes to a fitted model, without the photos that it first learnt from."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from fewfit.classifier.classifier import Classifier
from fewfit.datasets.reading import read_data
from fewfit.errors import InputError
from fewfit.files import locked
from fewfit.fitting.captions import check_described
from fewfit.fitting.learning import learn
from fewfit.fitting.unlabelled import UnlabelledImages
from fewfit.images.names import check_spellings
from fewfit.images.scaling import check_same_scale
from fewfit.inputs.imageset import ImageSet
from fewfit.inputs.labelled import LabelledData
from fewfit.inputs.options import ReadingOptions
from fewfit.progress import log
from fewfit.runtime.predictor import Predictor
from fewfit.workflows.evaluate import own_tests
from fewfit.workflows.fit import are_integers, class_settings, score_and_save
from fewfit.workflows.saving import as_teachable, checked_folder, keep_what_was_taught


def teach(
    model: Predictor | str | os.PathLike[str],
    data: Any = None,
    labels: Iterable[Any] | None = None,
    *,
    groups: Iterable[Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    unlabelled: Any = None,
    describe: Mapping[Any, str] | None = None,
    positive: Any = None,
    recall: float | None = None,
    seed: int | None = None,
    device: str = "auto",
    label_column: str | None = None,
    path_column: str | None = None,
    group_column: str | None = None,
    encoding: str | None = None,
) -> Classifier:
    """Make a new model that also knows more images or classes. The first photos are not needed.

    The networks stay as they are; the heads and the estimate are made again from all the images.
    An image that the model knew takes its new label. The keywords are those of
    [`fit`][fewfit.fit], and the model's earlier `describe`, `positive` and `recall` still hold.

    Args:
        model: A model or its folder. It is left as it is, unless `output` names that folder.
        data: Labelled images, in any form that `fit` takes.
        labels: One for each image, if `data` has none of its own.
    """
    options = ReadingOptions(label_column, path_column, group_column, encoding)
    # Held from reading the model to replacing it, or one of two at once would be lost.
    with locked(folder := checked_folder(output)):
        old = as_teachable(model, device)
        labels = list(labels) if labels is not None and not hasattr(labels, "__len__") else labels
        if recall is not None and positive is None:
            positive = old.settings.get("positive")
        if not describe and all(each is None for each in (data, unlabelled, positive, recall)):
            raise InputError("There is nothing to teach. Give labelled images, or --unlabelled.")
        found = (
            LabelledData(ImageSet()) if data is None else read_data(data, labels, groups, options)
        )
        images = found.train if data is None else found.to_learn()
        classes = sorted({*old.names, *images.classes})
        tests = own_tests(found, classes)
        check_same_scale(old.preprocessing.scale, images.sources)
        check_described(describe, old.encoders)
        wishes = class_settings(classes, describe, positive, recall)
        wishes["descriptions"] = old.settings.get("descriptions", {}) | wishes["descriptions"]
        settings = old.settings | wishes | ({} if seed is None else {"seed": int(seed)})
        settings |= {"taught": True} if len(images) else {}
        check_spellings(old.names + images.classes, "the model and the new images")
        integers = old.integer_labels and (
            found.integer_labels or are_integers(labels) or {*images.classes} <= {*old.names}
        )
        taught = learn(
            old.encoders,
            old.preprocessing,
            images,
            settings,
            earlier=old,
            unlabelled=UnlabelledImages.find(unlabelled, options, found.test, settings["seed"]),
            guesses=found.guesses,
            integer_labels=integers,
            device=old.device,
        )
        if (max_mb := settings.get("max_mb")) and taught.size_mb > max_mb:
            log.warning("It now takes %.1f MB, over its --max-mb %g.", taught.size_mb, max_mb)
        keep_what_was_taught(folder, old, taught)
        return score_and_save(taught, found, tests, folder)
