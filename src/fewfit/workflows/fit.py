"""Labelled images to a classifier: read, choose networks, embed, learn, test, save."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from fewfit.classifier.classifier import Classifier
from fewfit.datasets.reading import read_data
from fewfit.errors import InputError
from fewfit.evaluation.decisions import USUAL_RECALL, check_decision
from fewfit.extras import require
from fewfit.fitting import efforts
from fewfit.fitting.captions import check_described, checked_descriptions
from fewfit.fitting.closer_look import look_closer
from fewfit.fitting.learning import FROZEN, learn
from fewfit.fitting.timing import latency_ms
from fewfit.fitting.unlabelled import UnlabelledImages
from fewfit.hardware import resolve_device
from fewfit.images.names import class_name
from fewfit.images.scaling import learn_scale
from fewfit.inputs.imageset import ImageSet
from fewfit.inputs.labelled import LabelledData
from fewfit.inputs.options import ReadingOptions
from fewfit.progress import log
from fewfit.workflows.evaluate import check_overlap, images_to_test, own_tests, score_apart
from fewfit.workflows.saving import checked_folder, keep_what_was_taught, save_with_report

TUNINGS = ("auto", "none", "head", "lora", "full", "amet")


def fit(
    data: Any,
    labels: Iterable[Any] | None = None,
    *,
    groups: Iterable[Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    test: Any = None,
    unlabelled: Any = None,
    describe: Mapping[Any, str] | None = None,
    positive: Any = None,
    recall: float | None = None,
    effort: str = "balanced",
    backbone: Any = None,
    tune: str = "auto",
    max_mb: float | None = None,
    max_ms: float | None = None,
    time_limit: float | None = None,
    precision: str = "auto",
    size: int | None = None,
    seed: int = 0,
    device: str = "auto",
    ray: str | None = None,
    label_column: str | None = None,
    path_column: str | None = None,
    group_column: str | None = None,
    encoding: str | None = None,
) -> Classifier:
    """Fit a classifier to labelled images, and estimate its accuracy.

    Args:
        data: A folder of class folders, a table, a zip, a data frame or a data set. With
            `labels`: paths, PIL images or arrays.
        labels: One for each image in `data`, as text or integers.
        groups: One for each image, such as its patient. A group is never split between folds.
        output: A folder to save the model in. Its report is written beside it.
        test: Other labelled images for a test accuracy, in place of the data's `test` split.
        unlabelled: More images of the same kind to learn from, in any form that `predict` takes.
        describe: A caption for each class whose name says too little.
        positive: A class to catch, at the price of false alarms.
        recall: The share of `positive` to catch; 0.9 if left out.
        effort: `fast`, `balanced` or `best`.
        backbone: A network's name, a run, a module or a list of them, in place of the effort's.
        tune: `lora`, `full` or `amet` trains the networks; `auto`, `none` and `head` do not.
        max_mb: The largest size of the model's folder.
        max_ms: The longest time to label one image on this machine.
        time_limit: Seconds to plan the fit for.
        precision: `auto`, `int8`, `bfloat16` or `float32`.
        size: The side of a `backbone`'s input, in pixels.
        seed: Fixes the folds and every other random choice.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        ray: The address of a Ray cluster to embed the images on.
        label_column: A table's column of labels. Like the next two, it is found if left out.
        path_column: Its column of images.
        group_column: Its column of groups, or `none`.
        encoding: The code page of a table or of a zip's names, such as `cp1250`.

    Returns:
        The model. Its `estimate` is the cross-validated accuracy.

    Raises:
        InputError: The data or an option is at fault. The message says what to do.
    """
    deadline = time.monotonic() + time_limit if time_limit else None
    limits = efforts.Limits(max_mb, max_ms, time_limit)
    backbones = list(backbone) if isinstance(backbone, list | tuple) else [backbone]
    backbones = [what for what in backbones if what is not None]
    _check_options(effort, tune, size, backbones)
    folder = checked_folder(output)
    labels = list(labels) if labels is not None and not hasattr(labels, "__len__") else labels
    options = ReadingOptions(label_column, path_column, group_column, encoding)
    found = read_data(data, labels, groups, options)
    images = found.to_learn()
    _check_classes(images)
    if test is None:
        tests = own_tests(found, images.classes)
    else:
        tests = read_data(test, options=options)
        check_overlap(images.classes, images_to_test(tests))
    held_out = images_to_test(tests) if tests else None
    others = UnlabelledImages.find(unlabelled, options, held_out, seed)
    wishes = class_settings(images.classes, describe, positive, recall)

    where, count = resolve_device(device), len(images) + len(held_out or ())
    if backbones:
        named = efforts.named_networks(backbones, limits, where, precision, size)
        lineup = efforts.Lineup(named, [len(named)])
    else:
        taught = bool(others.sources) and tune in FROZEN
        lineup = efforts.choose_networks(effort, count, limits, where, precision, taught=taught)
    _say_networks(lineup, where)
    check_described(describe, [*lineup.encoders, *lineup.teachers])

    first, closer = lineup.encoders[0], None
    own = first.record.spec.preprocessing.model_copy(update={"crop": None})
    preprocessing = own.with_scale(learn_scale(images.sources, images.labels))
    if effort == "best" and tune in FROZEN and not (backbones or lineup.teachers):
        reader = partial(efforts.patch_reader, lineup, count, limits, where, precision)
        closer = look_closer(reader, first, preprocessing, images, found.guesses, seed, where)
    if closer:
        lineup = lineup.with_reader(closer.reader)
        preprocessing = preprocessing.model_copy(update={"size": closer.reader.size})
    encoders = lineup.encoders
    if deadline and held_out and (effort == "best" or others.sources):
        deadline -= len(held_out) * latency_ms(encoders, where) / 1000
    settings = {
        "effort": effort,
        "backbones": [encoder.name for encoder in encoders],
        "precision": [encoder.record.precision for encoder in encoders],
        "stages": lineup.stages,
        "weights": lineup.weights,
        "teachers": [encoder.name for encoder in lineup.teachers],
        "max_mb": max_mb,
        "size": preprocessing.size,
        "tune": "none" if tune == "auto" else tune,
        "passed_over": lineup.why or None,
        "device": where,
        "seed": int(seed),
        **wishes,
    }
    model = learn(
        encoders,
        preprocessing,
        images,
        settings,
        unlabelled=others,
        teachers=lineup.teachers,
        closer=closer,
        guesses=found.guesses,
        integer_labels=found.integer_labels or are_integers(labels),
        device=device,
        deadline=deadline,
        ray=ray,
    )
    if max_mb and model.size_mb > max_mb:
        raise InputError(
            f"With its head and its images' features the model needs {model.size_mb:.1f} MB, "
            f"over --max-mb {max_mb:g}. Raise the limit, or name a smaller --backbone."
        )
    keep_what_was_taught(folder, model)
    return score_and_save(model, found, tests, folder)


def score_and_save(
    model: Classifier, found: LabelledData, tests: LabelledData | None, folder: Path | None
) -> Classifier:
    """The end of `fit` and `teach`."""
    assert model.record
    model.record = replace(
        model.record,
        test=score_apart(model, tests) if tests else None,
        skipped=found.skipped + model.record.skipped,
        tables=found.tables + (tests.tables if tests else ()),
    )
    if folder:
        save_with_report(model, folder)
    return model


def class_settings(
    classes: Sequence[str], describe: Mapping[Any, str] | None, positive: Any, recall: float | None
) -> dict[str, Any]:
    """What the user asked of single classes, checked before any work."""
    settings: dict[str, Any] = {"descriptions": checked_descriptions(describe, classes)}
    if positive is not None:
        recall = USUAL_RECALL if recall is None else float(recall)
        settings |= {"positive": class_name(positive), "recall": recall}
        check_decision(tuple(classes), settings["positive"], recall)
    elif recall is not None:
        raise InputError("--recall goes with --positive. Name the class to catch.")
    return settings


def are_integers(labels: Any) -> bool:
    if labels is None:
        return False
    values = labels.tolist() if hasattr(labels, "tolist") else labels
    return all(isinstance(label, Integral) and not isinstance(label, bool) for label in values)


def _say_networks(lineup: efforts.Lineup, device: str) -> None:
    used = " with ".join(f"{each.name} in {each.record.precision}" for each in lineup.encoders)
    log.info("Using %s on %s%s.", used, device, f", as {lineup.why}" if lineup.why else "")
    if lineup.teachers:
        teachers = " and ".join(each.name for each in lineup.teachers)
        log.info("%s will label the unlabelled images for it, and not be saved.", teachers)


def _check_options(effort: str, tune: str, size: int | None, backbones: list[Any]) -> None:
    for option, value, known in (("effort", effort, efforts.EFFORTS), ("tune", tune, TUNINGS)):
        if value not in known:
            raise InputError(f"Unknown {option} {value!r}. Use one of: {', '.join(known)}.")
    if size is not None and not backbones:
        raise InputError("--size goes with --backbone. Name a network, or leave it out.")
    efforts.check_size(size)
    if tune not in FROZEN:
        require("torch", "--tune")


def _check_classes(images: ImageSet) -> None:
    if len(images.classes) < 2:
        raise InputError(
            f"There is only one class, {images.classes[0]!r}, and a classifier needs two. "
            "Add another class's images, or give the folder that holds the class folders."
        )
