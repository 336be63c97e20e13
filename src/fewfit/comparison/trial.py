"""What a trial is told and what it finds. A trial is a function of (task, network, settings)."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Tune = Literal["probe", "head", "full"]


class Storable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class TrialSettings(Storable):
    tune: Tune = "probe"
    size: int | None = None  # None is each network's own
    device: str = "cpu"  # resolved
    # The rest is for fine-tuning.
    seed: int = 0
    epochs: tuple[int, ...] = (1, 10)
    rates: tuple[float, ...] = (1e-4, 1e-3, 1e-2)
    batch_size: int = 10
    give_up: bool = True


class Measurement(Storable):
    """A probe gives one. Fine-tuning gives one for each number of epochs."""

    rows: tuple[int, ...]  # the task's held-out images, which are the same for all networks
    hits: tuple[bool, ...]
    parameters: int
    trainable_parameters: int
    train_seconds: float
    peak_memory_mb: float
    epochs: int | None = None
    learning_rate: float | None = None
    best_epoch: int | None = None
    validation_accuracy: float | None = None
    validation_loss: float | None = None
    validation_by_rate: dict[float, float] = {}


class TrialResult(Storable):
    measurements: tuple[Measurement, ...]
    on_cluster: bool = False  # then seconds and memory are another machine's
