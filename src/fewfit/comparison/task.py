"""One data set as every trial meets it: the same images, groups and folds for all networks."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fewfit.errors import InputError
from fewfit.evaluation.folds import NEVER, assign_folds
from fewfit.evaluation.likeness import find_groups, find_pictures
from fewfit.features.pipeline import encode
from fewfit.images.decode import learn_value_range
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import source_name
from fewfit.inputs.imageset import ImageSet, Skipped
from fewfit.inputs.labelled import LabelledData
from fewfit.progress import progress
from fewfit.training.holdout import hold_out

# The folds of fine-tuning.
TRAIN, VALIDATION, TEST = NEVER, 0, 1
_ONE_IN = 5


@dataclass(frozen=True, eq=False)
class Task:
    """Arrays have one entry an image. Tasks are equal if their contents are."""

    name: str
    images: ImageSet = field(repr=False)
    hashes: np.ndarray = field(repr=False)
    labels: np.ndarray = field(repr=False)
    groups: np.ndarray = field(repr=False)
    folds: np.ndarray = field(repr=False)
    value_range: tuple[float, float] | None
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Task) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.value_range).encode())
        for values in (self.hashes, self.labels, self.groups, self.folds):
            digest.update(values.tobytes())
        return digest.hexdigest()

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    def preprocessing(self, own: Preprocessing) -> Preprocessing:
        return own.model_copy(update={"value_range": self.value_range, "crop": None})

    def subset(self, rows: np.ndarray) -> "Task":
        names = "hashes", "labels", "groups", "folds"
        arrays = {name: getattr(self, name)[rows] for name in names}
        return replace(self, images=self.images.subset(rows), **arrays)

    def sample(self, per_class: int, seed: int) -> "Task":
        """So many different pictures of each class, in new folds."""
        pairs = np.stack([self.labels, self.groups], axis=1)
        distinct = np.unique(pairs, axis=0, return_index=True)[1]
        distinct = np.random.default_rng(seed).permutation(distinct)
        rows = [distinct[self.labels[distinct] == label] for label in range(self.classes)]
        return _in_folds(self.subset(np.concatenate([own[:per_class] for own in rows])), seed)


def probe_task(name: str, data: LabelledData, seed: int) -> Task:
    """The images that `fit` would learn from, in the folds of its estimate. No test image."""
    task = _in_folds(_read(name, {TRAIN: data.to_learn()}, data.skipped), seed)
    if (task.folds == NEVER).all():
        raise InputError(
            f"{name} has no image to hold out, so networks cannot be compared on it. "
            "That takes two different images of a class."
        )
    return task


def finetune_task(name: str, data: LabelledData, seed: int) -> Task:
    """Three parts that share no picture. A missing one is a fifth of the training images."""
    # The one held-out folder of a data set is what its figures are reported on.
    validation, test = (data.val, data.test) if data.test else (None, data.val)
    if not data.train:
        raise InputError(f"{name} has no training images. Put some in a `train` folder.")
    parts = {TRAIN: data.train, VALIDATION: validation, TEST: test}
    task = _read(name, {fold: part for fold, part in parts.items() if part}, data.skipped)
    earliest = np.full(task.groups.max() + 1, TEST)
    np.minimum.at(earliest, task.groups, task.folds)
    if copies := int((task.folds != earliest[task.groups]).sum()):
        note = (
            f"{name}: left out {copies} held-out images that are copies of earlier parts' images."
        )
        task = task.subset(np.flatnonzero(task.folds == earliest[task.groups]))
        task = replace(task, notes=(note,))
    folds = task.folds.copy()
    for fold in (TEST, VALIDATION):
        if fold not in folds:
            rows = np.flatnonzero(folds == TRAIN)
            folds[rows[hold_out(task.labels[rows], task.groups[rows], _ONE_IN, seed)]] = fold
        if fold not in folds:
            raise InputError(
                f"{name} has too few images to train, validate and test on. "
                "That takes three different images of a class."
            )
    return replace(task, folds=folds)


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
    return LabelledData(pick(data.train), val, test, data.skipped)


def _read(name: str, parts: dict[int, ImageSet], skipped: tuple[Skipped, ...]) -> Task:
    listed = sum(parts.values(), ImageSet())
    folds = np.repeat(list(parts), [len(part) for part in parts.values()])
    preprocessing = Preprocessing(value_range=learn_value_range(parts[TRAIN].sources))
    rows, read = [], []
    with progress(f"Reading {name}", len(listed)) as advance:
        for row, image in enumerate(encode([], preprocessing, listed.sources, signed=True)):
            if image.error:
                skipped += (Skipped(source_name(image.source) or f"image {row}", str(image.error)),)
            else:
                rows.append(row)
                read.append(image)
            advance(1)
    images, folds = listed.subset(rows), folds[rows]
    _check_classes(name, listed, images.subset(np.flatnonzero(folds == TRAIN)))
    hashes, labels = (
        [image.hash for image in read],
        np.unique(images.labels, return_inverse=True)[1],
    )
    pictures = find_pictures(hashes, np.array([image.signature for image in read]))
    return Task(
        name,
        images,
        hashes=np.array(hashes),
        labels=labels,
        groups=find_groups(pictures, images.groups, list(map(source_name, images.sources)), labels),
        folds=folds,
        value_range=preprocessing.value_range,
        skipped=skipped,
    )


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


def _in_folds(task: Task, seed: int) -> Task:
    return replace(task, folds=assign_folds(task.labels, task.groups, seed=seed))
