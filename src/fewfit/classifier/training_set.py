"""What a model remembers of its training images, so that it can be taught more without them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np

from fewfit.images.signature import SIGNATURE_WIDTH
from fewfit.images.sources import Source, source_name


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """One entry an image. It holds no pixels and no absolute path."""

    features: np.ndarray = field(repr=False)  # float16 [images, width]
    # float16 [images, views, width], of other views that the head learns from; usually none.
    views: np.ndarray = field(repr=False)
    labels: np.ndarray  # int64 positions among the model's classes
    pictures: np.ndarray  # int64; copies share one, and count once between them
    groups: np.ndarray  # int64; what shares a fold: copies, relatives and declared groups
    tuned_on: np.ndarray  # bool; a tuned or taught network owes these something: never held out
    guessed: np.ndarray  # bool; the label is a model's prediction, so it is never scored
    # float16 [images, SIGNATURE_WIDTH]; a row of zeros for an image stored by format 1 or 2.
    signatures: np.ndarray = field(repr=False)
    hashes: tuple[str, ...] = field(repr=False)
    names: tuple[str, ...] = field(repr=False)
    # The group that the user's table or arguments gave, which later images may join.
    declared: tuple[str | None, ...] = field(repr=False)

    @classmethod
    def empty(cls, width: int) -> "TrainingSet":
        features, signatures = (np.empty((0, n), np.float16) for n in (width, SIGNATURE_WIDTH))
        none, flags = np.empty(0, np.int64), np.empty(0, bool)
        columns = features, no_views(features), none, none, none, flags, flags, signatures
        return cls(*columns, hashes=(), names=(), declared=())

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class UnlabelledSet:
    """The images without labels that a model learnt from, one entry each."""

    features: np.ndarray = field(repr=False)  # float16 [images, width]
    signatures: np.ndarray = field(repr=False)
    hashes: tuple[str, ...] = field(repr=False)
    # The class that larger networks gave it, if the model does not keep those. Otherwise None.
    taught: tuple[str | None, ...] = field(repr=False)
    # The hashes of others that it learnt from and had no room to keep, so that no test counts them.
    dropped: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def empty(cls, width: int) -> "UnlabelledSet":
        features, signatures = (np.empty((0, n), np.float16) for n in (width, SIGNATURE_WIDTH))
        return cls(features, signatures, (), ())

    def __len__(self) -> int:
        return len(self.hashes)

    def __add__(self, other: "UnlabelledSet") -> "UnlabelledSet":
        return UnlabelledSet(
            np.concatenate([self.features, other.features]),
            np.concatenate([self.signatures, other.signatures]),
            self.hashes + other.hashes,
            self.taught + other.taught,
        )

    def subset(self, rows: np.ndarray) -> "UnlabelledSet":
        hashes, taught = tuple(self.hashes[i] for i in rows), tuple(self.taught[i] for i in rows)
        return UnlabelledSet(self.features[rows], self.signatures[rows], hashes, taught)


class _Deferred:
    """A set that is read when it is first asked for anything. Predicting never asks."""

    def __init__(self, read: Callable[[], Any]) -> None:
        vars(self)["_read"] = read

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        vars(self).update(vars(self._read()))
        return object.__getattribute__(self, name)


class DeferredTrainingSet(_Deferred, TrainingSet):
    pass


class DeferredUnlabelledSet(_Deferred, UnlabelledSet):
    pass


def short_name(source: Source, position: int) -> str:
    """A file's folder and name, which tell a person which photo is meant."""
    path = PurePath(source_name(source))
    return "/".join(filter(None, [path.parent.name, path.name])) or f"image {position}"


def no_views(features: np.ndarray) -> np.ndarray:
    return np.empty((len(features), 0, features.shape[1]), np.float16)


def as_stored(features: np.ndarray) -> np.ndarray:
    largest = np.finfo(np.float16).max
    return features.clip(-largest, largest).astype(np.float16)
