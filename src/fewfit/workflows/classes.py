"""Rename, merge and remove a model's classes, without the photos that it learnt from."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewfit.classifier.classifier import Classifier, FitRecord
from fewfit.classifier.training_set import TrainingSet
from fewfit.errors import InputError
from fewfit.files import locked
from fewfit.fitting.learning import learn
from fewfit.fitting.unlabelled import renamed
from fewfit.images.names import check_spellings, class_name
from fewfit.inputs.imageset import ImageSet
from fewfit.runtime.predictor import Predictor
from fewfit.workflows.saving import (
    as_teachable,
    checked_folder,
    keep_what_was_taught,
    save_with_report,
)

_LONGEST_NAME = 200


def edit_classes(
    model: Predictor | str | os.PathLike[str],
    *,
    rename: Mapping[Any, Any] | None = None,
    merge: Mapping[Any, Any] | None = None,
    remove: Iterable[Any] = (),
    output: str | os.PathLike[str] | None = None,
) -> Classifier:
    """A new model. `rename` gives classes new names; `merge` gives their images to other classes.

    The networks stay as they are; the head and the estimate are made again.
    """
    folder: Path | None = checked_folder(output)
    with locked(folder):
        old = as_teachable(model)
        removed = [remove] if isinstance(remove, str) else remove
        targets = _targets(old.names, rename or {}, merge or {}, removed)
        labels = [targets[old.names[label]] for label in old.training_set.labels]
        edited = relabelled(old, labels, targets)
        if len(edited.names) < 2:
            raise InputError("A model needs two classes, and that would leave fewer.")
        edited = relearn(edited)
        if folder:
            keep_what_was_taught(folder, old, edited)
            save_with_report(edited, folder)
    return edited


def checked_name(text: object) -> str:
    name = class_name(text)
    if not 0 < len(name) <= _LONGEST_NAME:
        raise InputError(f"A class needs a name of 1 to {_LONGEST_NAME} characters.")
    return name


def relabelled(
    model: Classifier, labels: Sequence[str | None], targets: Mapping[str, str | None]
) -> Classifier:
    """With these labels for its training images, less those with none.

    `targets` says what each class becomes. The model cannot predict until it has been through
    `relearn` or `teach`.
    """
    rows = [row for row, label in enumerate(labels) if label is not None]
    texts = [label for label in labels if label is not None]
    integers = model.integer_labels and all(text.removeprefix("-").isdecimal() for text in texts)
    names = tuple(sorted(set(texts), key=int if integers else str))
    positions = {name: number for number, name in enumerate(names)}
    columns = {each.name: getattr(model.training_set, each.name) for each in fields(TrainingSet)}
    kept: dict[str, Any] = {
        name: column[rows] if isinstance(column, np.ndarray) else tuple(column[row] for row in rows)
        for name, column in columns.items()
    }
    kept["labels"] = np.array([positions[text] for text in texts], np.int64)
    sources = tuple(model.record.sources[row] if model.record else None for row in rows)
    return replace(
        model,
        names=names,
        integer_labels=integers,
        training_set=TrainingSet(**kept),
        unlabelled=renamed(model.unlabelled, targets),
        settings=_settings(model.settings, targets, names),
        record=FitRecord(sources),
    )


def relearn(model: Classifier) -> Classifier:
    return learn(
        model.encoders,
        model.preprocessing,
        ImageSet(),
        model.settings,
        earlier=model,
        integer_labels=model.integer_labels,
        device=model.device,
    )


def _settings(
    settings: dict[str, Any], targets: Mapping[str, str | None], names: Sequence[str]
) -> dict[str, Any]:
    """A description and the class to catch follow their classes. Of a merged class, words go."""
    becomes, settings = list(targets.values()), dict(settings)
    settings["descriptions"] = {
        new: words
        for old, words in settings.get("descriptions", {}).items()
        if (new := targets.get(old)) in names and (new == old or becomes.count(new) == 1)
    }
    if positive := settings.pop("positive", None):
        recall = settings.pop("recall", None)
        if targets[positive] in names:
            settings |= {"positive": targets[positive], "recall": recall}
    return settings


def _targets(
    names: Sequence[str], rename: Mapping[Any, Any], merge: Mapping[Any, Any], remove: Iterable[Any]
) -> dict[str, str | None]:
    """What each class becomes. All changes are made at once, so two names can be swapped."""
    edited = [class_name(name) for name in (*rename, *merge, *remove)]
    for name in edited:
        if name not in names:
            raise InputError(f"The model has no class {name!r}. It has: {', '.join(names)}.")
        if edited.count(name) > 1:
            raise InputError(f"The class {name!r} is changed twice. Give one change for it.")
    new_names = {class_name(old): checked_name(new) for old, new in rename.items()}
    kept = {name: name for name in names if name not in edited} | new_names
    for old, new in new_names.items():
        if list(kept.values()).count(new) > 1:
            raise InputError(f"Two classes would be {new!r}. To join them: --merge {old}={new}")
    check_spellings(kept.values(), "the classes")
    targets: dict[str, str | None] = {name: kept.get(name) for name in names}
    for old, into in merge.items():  # by the class's new name or its old one
        name = class_name(into)
        if (target := name if name in kept.values() else kept.get(name)) is None:
            raise InputError(f"{old!r} cannot be merged into {name!r}: no such class remains.")
        targets[class_name(old)] = target
    return targets
