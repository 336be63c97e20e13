"""From labelled data to a task, in which each picture counts once."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from fewfit.comparison.task import TEST, TRAIN, VALIDATION, Task
from fewfit.errors import InputError
from fewfit.evaluation.guesses import HOW_TO_CONFIRM
from fewfit.evaluation.likeness import find_groups, find_pictures, once_each
from fewfit.features.pipeline import encode
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.scaling import learn_scale
from fewfit.images.sources import source_name
from fewfit.inputs.imageset import ImageSet, Skipped
from fewfit.inputs.labelled import LabelledData
from fewfit.progress import progress


def probe_task(name: str, data: LabelledData, seed: int) -> Task:
    """The images that `fit` would learn from, in the folds of its estimate. No test image."""
    return _read(name, {TRAIN: data.to_learn()}, data, finetuning=False).split(seed)


def finetune_task(name: str, data: LabelledData, seed: int) -> Task:
    """Three parts that share no picture and no declared group."""
    # The one held-out folder of a data set is what its figures are reported on.
    validation, test = (data.val, data.test) if data.test else (None, data.val)
    if not data.train:
        raise InputError(f"{name} has no training images. Put some in a `train` folder.")
    parts = {TRAIN: data.train, VALIDATION: validation, TEST: test}
    task = _read(name, {fold: part for fold, part in parts.items() if part}, data, finetuning=True)
    return task.split(seed)


def limited(data: LabelledData, per_class: int, seed: int) -> LabelledData:
    """At most so many images of each class in each split. A declared group counts as one."""

    def pick(images: ImageSet) -> ImageSet:
        pictures: dict[str, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row, (label, group) in enumerate(zip(images.labels, images.groups, strict=True)):
            pictures[label][row if group is None else group].append(row)
        random, rows = np.random.default_rng(seed), []
        for own in (list(by_group.values()) for by_group in pictures.values()):
            rows += [row for at in random.permutation(len(own))[:per_class] for row in own[at]]
        return images.subset(sorted(rows))

    val, test = (pick(part) if part else None for part in (data.val, data.test))
    return replace(data, train=pick(data.train), val=val, test=test)


def _read(name: str, given: dict[int, ImageSet], data: LabelledData, *, finetuning: bool) -> Task:
    listed = sum(given.values(), ImageSet())
    scale = learn_scale(given[TRAIN].sources, given[TRAIN].labels)
    rows, hashes, signatures, skipped = [], [], [], data.skipped
    with progress(f"Reading {name}", len(listed)) as advance:
        results = encode([], Preprocessing().with_scale(scale), listed.sources, signed=True)
        for row, image in enumerate(results):
            if image.error:
                skipped += (Skipped(source_name(image.source) or f"image {row}", str(image.error)),)
            else:
                rows.append(row)
                hashes.append(image.hash)
                signatures.append(image.signature)
            advance(1)
    images = listed.subset(rows)
    parts = np.repeat(list(given), [len(part) for part in given.values()])[rows]
    _check_classes(name, listed, images.subset(np.flatnonzero(parts == TRAIN)))
    labels = np.unique(images.labels, return_inverse=True)[1]
    paths = [source_name(source) for source in images.sources]
    pictures = find_pictures(hashes, np.array(signatures))
    groups = find_groups(pictures, images.groups, paths, labels)
    guessed = np.array([data.guesses.get(path, False) is not False for path in paths])

    earliest = np.full(groups.max() + 1, TEST)
    np.minimum.at(earliest, groups, parts)
    seen, notes = parts != earliest[groups], []
    if seen.any():
        notes.append(
            f"{name}: left out {seen.sum()} held-out images that are copies of an earlier part's "
            "images, or in their groups."
        )
    if guessed.any():
        notes.append(
            f"{name}: {guessed.sum()} labels are as `fewfit predict` gave them, and are left "
            f"out: they would favour the network that gave them. {HOW_TO_CONFIRM}"
        )
    kept = np.flatnonzero(~seen & ~guessed)
    if len(unchecked := np.setdiff1d(labels, labels[~guessed & (parts == TRAIN)])):
        raise InputError(
            f"In {name}, every label of {np.unique(images.labels)[unchecked[0]]} is as "
            f"`fewfit predict` gave it, and networks cannot be compared on those. {HOW_TO_CONFIRM}"
        )
    arrays = np.array(hashes), labels, groups, parts, parts
    task = Task(name, images, *arrays, scale, finetuning, skipped, tuple(notes))
    return task.subset(kept[once_each(pictures[kept], labels[kept])])


def _check_classes(name: str, listed: ImageSet, training: ImageSet) -> None:
    if lost := sorted(set(listed.classes) - set(training.classes)):
        raise InputError(
            f"The class {lost[0]!r} of {name} has no readable training image. "
            "Add some, or remove the class."
        )
    if len(listed.classes) < 2:
        raise InputError(
            f"{name} has only one class, {listed.classes[0]!r}, and a classifier needs two. "
            "Add another class's images, or give the folder that holds the class folders."
        )
