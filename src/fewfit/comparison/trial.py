"""What a trial is told and what it finds. A trial is a function of (task, network, settings)."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

Tune = Literal["probe", "head", "full"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class TrialSettings(Record):
    tune: Tune = "probe"
    size: int | None = None  # None is each network's own
    device: str = "cpu"  # resolved
    # The rest is for fine-tuning.
    seed: int = 0
    epochs: tuple[int, ...] = (1, 10)
    rates: tuple[float, ...] = (1e-4, 1e-3, 1e-2)
    batch_size: int = 10
    give_up: bool = True


class Measurement(Record):
    """A probe gives one. Fine-tuning gives one for each number of epochs."""

    # The share that was right of each held-out picture's copies; in one order for all networks.
    hits: tuple[float, ...]
    parameters: int
    trainable_parameters: int
    train_seconds: float
    peak_memory_mb: float
    # Features that came from the cache, and so are missing from `train_seconds`.
    cached_images: int = 0
    epochs: int | None = None
    learning_rate: float | None = None
    best_epoch: int | None = None
    validation_accuracy: float | None = None
    validation_by_rate: dict[float, float] = {}


class TrialResult(Record):
    measurements: tuple[Measurement, ...]
    on_cluster: bool = False  # then seconds and memory are another machine's


def by_picture(right: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean over each group's images within a class, so that copies count once."""
    picture = np.unique(np.stack([labels, groups], axis=1), axis=0, return_inverse=True)[1].ravel()
    return np.bincount(picture, right) / np.bincount(picture)
