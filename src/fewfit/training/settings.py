"""The settings of training, as validated values. They need no torch."""

import math
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PositiveInt

Size = Annotated[int, Field(ge=16, le=2048)]

OBJECTIVE_CLASSES = {
    "amet": "fewfit.training.amet:AdaptiveMetaTransfer",
    "met": "fewfit.training.met:MetaTransfer",
}


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Schedule(Settings):
    """How the loop optimises."""

    epochs: PositiveInt = 100
    optimizer: Literal["sgd", "adam", "adamw", "muon"] = "sgd"
    learning_rate: float = Field(default=0.1, gt=0)
    # For the objective's linear head. None gives it `learning_rate`.
    head_learning_rate: float | None = Field(default=None, gt=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)
    weight_decay: float = Field(default=0, ge=0)
    # "steps" divides the rates by ten after each of the epochs in `milestones`.
    decay: Literal["constant", "steps", "cosine", "linear"] = "constant"
    milestones: tuple[PositiveInt, ...] = ()
    # The share of all steps over which the rates rise from zero.
    warmup: float = Field(default=0, ge=0, lt=1)
    validate_every: PositiveInt = 1
    freeze_batchnorm: bool = False

    def rate_factor(self, step: int, steps_per_epoch: int) -> float:
        """What the learning rates are multiplied by at a step, counted from 0."""
        steps = self.epochs * steps_per_epoch
        rising = int(self.warmup * steps)
        if step < rising:
            return (step + 1) / (rising + 1)
        if self.decay == "steps":
            return 0.1 ** sum(step >= epoch * steps_per_epoch for epoch in self.milestones)
        done = (step - rising) / (steps - rising)
        if self.decay == "cosine":
            return (1 + math.cos(math.pi * done)) / 2
        return 1 - done if self.decay == "linear" else 1


class Augmentation(Settings):
    """Random changes to each training image. The defaults change nothing."""

    # The smallest share of the area that a random resized crop keeps.
    crop: float = Field(default=1, gt=0, le=1)
    flip: bool = False
    # Brightness, contrast and saturation are each scaled by 1 ± this.
    jitter: float = Field(default=0, ge=0, le=1)
    degrees: float = Field(default=0, ge=0, le=180)
    # Up to this share of the side, for each axis on its own.
    shift: float = Field(default=0, ge=0, le=0.5)
    stretch: float = Field(default=0, ge=0, le=0.5)
    shear: float = Field(default=0, ge=0, le=1)
    # Each quarter turn of a class counts as a class of its own.
    rotated_classes: bool = False


class Pretraining(Schedule):
    """The supervised stage, "Linear" in the paper's tables."""

    batch_size: int = Field(default=128, ge=2)
    weight_decay: float = Field(default=5e-4, ge=0)
    label_smoothing: float = Field(default=0, ge=0, lt=1)
    # "cosine" scores each class by its scaled cosine (Gidaris and Komodakis 2018).
    classifier: Literal["linear", "cosine"] = "linear"
    # Train a linear head on standardised features, which are then folded into it.
    standardise: bool = False
    # Image sizes for equal shares of the stage, in turn. Empty trains at the test size.
    sizes: tuple[Size, ...] = ()
    # A run whose pre-trained stage is taken in place of this one.
    from_run: Path | None = None
    # Meta-train from the starting weights, as the papers of ProtoNet and MAML do.
    skip: bool = False


class MetaTraining(Schedule):
    """The episodic stage."""

    # amet, met, none, a head's name, or MODULE:CLASS for a head or objective of one's own.
    method: str = "amet"
    # Keywords for the method's constructor.
    options: dict[str, JsonValue] = {}
    learning_rate: float = Field(default=1e-4, gt=0)
    head_learning_rate: float | None = Field(default=1e-2, gt=0)
    weight_decay: float = Field(default=5e-4, ge=0)
    episodes_per_epoch: PositiveInt = 1000
    episodes_per_step: PositiveInt = 1
    way: int = Field(default=5, ge=2)
    shot: PositiveInt = 1
    query: PositiveInt = 15
    # Encode support and queries apart, so that BatchNorm takes separate statistics of them.
    separate_passes: bool = False
    # MET's and A-MET's factor on the cosine.
    scale: float = Field(default=10.0, gt=0)
    learn_scale: bool = True
    # A-MET's. Below 0, the encoder helps the classifier, where the paper has it hinder.
    tau: float = 0.1
    # The paper's adversary is the pre-trained classifier, on base classes. In the authors' released
    # code it starts at random, and gets the episode's labels.
    adversary_start: Literal["pretrained", "random"] = "pretrained"
    adversary_labels: Literal["base", "episode"] = "base"


class Validation(Settings):
    """The episodes of validation classes that pick each stage's checkpoint."""

    episodes: PositiveInt = 600
    way: int = Field(default=5, ge=2)
    shot: PositiveInt = 1
    query: PositiveInt = 15
    # Only the first so many images of each class are used. None uses all.
    images_per_class: PositiveInt | None = None


class Recipe(Settings):
    """Everything that decides a run, apart from its data and seed."""

    benchmark: Literal[
        "omniglot-hard",
        "omniglot-common",
        "mini-imagenet",
        "tiered-imagenet",
        "cub",
        "cifar-fs",
        "folder",
    ] = "folder"
    backbone: str = "conv4"
    # Start from the backbone's published weights, or from those of a file or run.
    pretrained: bool = False
    # None is the benchmark's own size.
    size: Size | None = None
    # The last so many images of each base class are never trained on.
    holdout: int = Field(default=0, ge=0)
    precision: Literal["auto", "float32"] = "auto"
    compile: bool = False
    augment: Augmentation = Augmentation()
    pretrain: Pretraining = Pretraining()
    meta: MetaTraining = MetaTraining()
    validation: Validation = Validation()
