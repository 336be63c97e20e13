"""What a model remembers of its training images, so that it can be taught more without them."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import PurePath
from typing import Any

import numpy as np

from fewfit.images.sources import Source, source_name

_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """One entry an image. It holds no pixels and no absolute path."""

    features: np.ndarray = field(repr=False)  # float16 [images, width]
    # float16 [images, views, width], of other views that the head learns from; usually none.
    views: np.ndarray = field(repr=False)
    labels: np.ndarray  # int64 positions among the model's classes
    pictures: np.ndarray  # int64; copies share one, and count once between them
    groups: np.ndarray  # int64; what shares a fold: copies, relatives and declared groups
    tuned_on: np.ndarray  # bool; the network learnt from these, so they can never be held out
    guessed: np.ndarray  # bool; the label is a model's prediction, so it is never scored
    # float16 [images, SIGNATURE_WIDTH]; a row of zeros for an image stored by format 1 or 2.
    signatures: np.ndarray = field(repr=False)
    hashes: tuple[str, ...] = field(repr=False)
    names: tuple[str, ...] = field(repr=False)
    # The group that the user's table or arguments gave, which later images may join.
    declared: tuple[str | None, ...] = field(repr=False)

    def __len__(self) -> int:
        return len(self.labels)


class DeferredTrainingSet(TrainingSet):
    """One that is read when it is first asked for anything. Predicting never asks."""

    def __init__(self, read: Callable[[], TrainingSet]) -> None:
        vars(self)["_read"] = read

    def __getattr__(self, name: str) -> Any:
        if name not in {each.name for each in fields(TrainingSet)}:
            raise AttributeError(name)
        vars(self).update(vars(self._read()))
        return vars(self)[name]


def chunks(count: int, size: int | None = None) -> list[slice]:
    """Few enough images at a time for float32 copies of their features to stay small."""
    size = size or _CHUNK
    return [slice(start, start + size) for start in range(0, count, size)]


def short_name(source: Source, position: int) -> str:
    """A file's folder and name, which tell a person which photo is meant."""
    path = PurePath(source_name(source))
    return "/".join(filter(None, [path.parent.name, path.name])) or f"image {position}"


def no_views(features: np.ndarray) -> np.ndarray:
    return np.empty((len(features), 0, features.shape[1]), np.float16)


def as_stored(features: np.ndarray) -> np.ndarray:
    largest = np.finfo(np.float16).max
    return features.clip(-largest, largest).astype(np.float16)
