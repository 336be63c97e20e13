"""One data set as every trial meets it: the same images, groups and folds for all networks."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fewfit.errors import InputError
from fewfit.evaluation.folds import NEVER, assign_folds, distinct
from fewfit.evaluation.likeness import with_relatives
from fewfit.evaluation.weighing import Weighing, is_uneven
from fewfit.features.encoder import Encoder
from fewfit.fitting.embedding import EncodedSet, encode_set
from fewfit.images.preprocessing import Preprocessing, Scale
from fewfit.inputs.imageset import ImageSet, Skipped
from fewfit.training.holdout import hold_out

# The folds of fine-tuning.
TRAIN, VALIDATION, TEST = NEVER, 0, 1
_ONE_IN = 5


@dataclass(frozen=True, eq=False)
class Task:
    """Arrays have one entry a picture. Tasks are equal if their contents are."""

    name: str
    images: ImageSet = field(repr=False)
    hashes: np.ndarray = field(repr=False)
    labels: np.ndarray = field(repr=False)
    groups: np.ndarray = field(repr=False)
    parts: np.ndarray = field(repr=False)  # as the data has them
    folds: np.ndarray = field(repr=False)
    scale: Scale
    finetuning: bool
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
        digest = hashlib.sha256(repr(self.scale).encode())
        for values in (self.hashes, self.labels, self.groups, self.folds):
            digest.update(values.tobytes())
        return digest.hexdigest()

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def images_to_fit(self) -> int:
        return int((self.parts != TEST).sum())

    def preprocessing(self, own: Preprocessing) -> Preprocessing:
        return own.model_copy(update={"crop": None}).with_scale(self.scale)

    def encoded(self, encoder: Encoder, device: str) -> EncodedSet:
        preprocessing = self.preprocessing(encoder.record.spec.preprocessing)
        encoded = encode_set([encoder], preprocessing, self.images, device)
        if encoded.hashes != tuple(self.hashes):
            raise InputError(f"Images of {self.name} changed during the comparison. Run it again.")
        return encoded

    def subset(self, rows: np.ndarray) -> "Task":
        names = "hashes", "labels", "groups", "parts", "folds"
        arrays = {name: getattr(self, name)[rows] for name in names}
        return replace(self, images=self.images.subset(rows), **arrays)

    def weighing(self, rows: np.ndarray) -> Weighing:
        return Weighing(self.labels[rows], self.groups[rows], is_uneven(self.labels[rows]))

    def sample(self, per_class: int, seed: int) -> "Task":
        """So many unrelated pictures of each class, in new folds."""
        rows = np.random.default_rng(seed).permutation(distinct(self.labels, self.groups))
        by_class = [rows[self.labels[rows] == label][:per_class] for label in range(self.classes)]
        return self.subset(np.concatenate(by_class)).split(seed)

    def related_by(self, encoder: Encoder, device: str, seed: int) -> "Task":
        """Split anew, with the relatives that this network's features show kept together."""
        rows, groups = np.flatnonzero(self.parts == TRAIN), self.groups.copy()
        features = self.subset(rows).encoded(encoder, device).features
        found = with_relatives(groups[rows], self.labels[rows], encoder.record.taps, features)
        groups[rows] = groups.max() + 1 + found
        return replace(self, groups=groups).split(seed)

    def split(self, seed: int) -> "Task":
        """With the folds of `fit`'s estimate, or with three parts for fine-tuning."""
        return replace(
            self, folds=self._three_parts(seed) if self.finetuning else self._folds(seed)
        )

    def _folds(self, seed: int) -> np.ndarray:
        folds = assign_folds(self.labels, self.groups, seed=seed)
        if (folds == NEVER).all():
            raise InputError(
                f"{self.name} has no image to hold out, so networks cannot be compared on it. "
                "That takes two different images of a class."
            )
        return folds

    def _three_parts(self, seed: int) -> np.ndarray:
        """A part that the data lacks is a fifth of the training images."""
        folds = self.parts.copy()
        for fold in (TEST, VALIDATION):
            if fold not in folds and len(rows := np.flatnonzero(folds == TRAIN)):
                folds[rows[hold_out(self.labels[rows], self.groups[rows], _ONE_IN, seed)]] = fold
            if fold not in folds:
                raise InputError(
                    f"{self.name} has too few images to train, validate and test on. "
                    "That takes three different images of a class."
                )
        return folds
