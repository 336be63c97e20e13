"""Tuning a pretrained network on a user's few images: LoRA, all layers, or A-MET."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from fewfit.backbones.backbone import Backbone
from fewfit.errors import InputError
from fewfit.training.augment import Augmenter
from fewfit.training.batches import ShuffledBatches
from fewfit.training.loop import NoStepError, train
from fewfit.training.lora import LowRank
from fewfit.training.objectives import Supervised
from fewfit.training.seeding import seeded
from fewfit.training.settings import Augmentation, MetaTraining, Schedule
from fewfit.training.stages import meta_training

# No flips and no colour changes: either may be all that tells two classes apart.
_VIEWS = Augmentation(crop=0.7, degrees=8, shift=0.04)
_BATCH, _LEAST_STEPS, _LEAST_EPOCHS = 16, 60, 4
_LORA_RATE, _HEAD_RATE = 5e-4, 1e-3
_TRANSFORMER_RATE, _CONVOLUTION_RATE = 1e-5, 3e-5
_WAY, _QUERY = 5, 2


class FittedHead(nn.Module):
    """A linear layer on features that are centred, scaled and brought to length 1."""

    def __init__(
        self, centre: np.ndarray, scale: np.ndarray, weight: np.ndarray, bias: np.ndarray
    ) -> None:
        super().__init__()
        self.centre, self.scale = nn.Buffer(torch.tensor(centre)), nn.Buffer(torch.tensor(scale))
        self.weight, self.bias = (
            nn.Parameter(torch.tensor(weight)),
            nn.Parameter(torch.tensor(bias)),
        )

    def forward(self, features: Tensor) -> Tensor:
        evened = nn.functional.normalize((features - self.centre) * self.scale)
        return evened @ self.weight + self.bias


@dataclass(frozen=True, eq=False)
class Adaptation:
    """Each method changes the backbone's network and the head in place."""

    backbone: Backbone
    head: nn.Module
    pixels: np.ndarray  # uint8 [images, size, size, 3]
    labels: np.ndarray
    seed: int
    device: str

    def lora(self, deadline: float | None) -> None:
        with seeded(self.seed):
            adapted = LowRank(self.backbone.network)
        if not adapted.terms:
            raise InputError(f"{self.backbone.name} has no layer for LoRA. Use --tune full.")
        self._supervise(adapted, _LORA_RATE, deadline)
        adapted.merge()

    def full(self, deadline: float | None) -> None:
        self._supervise(self.backbone.network.requires_grad_(), self._rate, deadline)

    def amet(self, deadline: float | None) -> None:
        """Both stages of "Detach and Unite", with the user's classes as the base classes."""
        self.full(deadline and (deadline + time.monotonic()) / 2)
        classes = np.unique(self.labels)
        way = min(_WAY, len(classes))
        # A class with too few images is filled up with further views of them.
        members = [np.flatnonzero(self.labels == label) for label in classes]
        rows = np.concatenate([np.resize(own, max(len(own), 1 + _QUERY)) for own in members])
        settings = MetaTraining(
            **self._schedule(self._rate / 2, epochs=1).model_dump(),
            episodes_per_epoch=max(_LEAST_STEPS // 2, len(rows) // (way * (1 + _QUERY))),
            way=way,
            query=_QUERY,
        )
        data = self.pixels, self.labels
        stage = meta_training(
            self.backbone, self.head, *data, settings, _VIEWS, rows=rows, seed=self.seed
        )
        # The first stage's result stands if that stage used up the time.
        with suppress(NoStepError):
            train(*stage, settings, device=self.device, deadline=deadline, description="A-MET")

    @property
    def _rate(self) -> float:
        layers = self.backbone.network.modules()
        has_batchnorm = any(isinstance(layer, nn.BatchNorm2d) for layer in layers)
        return _CONVOLUTION_RATE if has_batchnorm else _TRANSFORMER_RATE

    def _supervise(self, encoder: nn.Module, rate: float, deadline: float | None) -> None:
        augmenter = Augmenter(self.backbone.preprocessing, _VIEWS)
        batches = ShuffledBatches(
            self.pixels, self.labels, batch_size=_BATCH, augmenter=augmenter, seed=self.seed
        )
        epochs = max(_LEAST_EPOCHS, math.ceil(_LEAST_STEPS / batches.steps_per_epoch))
        objective, schedule = Supervised(encoder, self.head), self._schedule(rate, epochs)
        train(
            objective,
            batches,
            schedule,
            device=self.device,
            deadline=deadline,
            description="Tuning",
        )

    @staticmethod
    def _schedule(rate: float, epochs: int) -> Schedule:
        return Schedule(
            epochs=epochs,
            optimizer="adamw",
            learning_rate=rate,
            head_learning_rate=_HEAD_RATE,
            decay="cosine",
            warmup=0.1,
            freeze_batchnorm=True,
        )
