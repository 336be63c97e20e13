"""A trial of the paper's protocol: every rate for one network, one way of tuning and one seed.

Validation picks the rate and the epoch. Only the weights that it picks meet the test images.
"""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from fewfit.backbones.backbone import Backbone, normalise
from fewfit.comparison.networks import Candidate
from fewfit.comparison.peak_memory import PeakMemory
from fewfit.comparison.task import TEST, TRAIN, VALIDATION, Task
from fewfit.comparison.trial import Measurement, TrialResult, TrialSettings
from fewfit.evaluation.intervals import wilson
from fewfit.features.embedding import embed_pixels
from fewfit.images.preprocessing import Preprocessing
from fewfit.training.arrays import allocate, decode_all
from fewfit.training.augment import Augmenter
from fewfit.training.batches import ShuffledBatches
from fewfit.training.checkpoint import changing_weights
from fewfit.training.devices import keep_freed_memory, single_fabric
from fewfit.training.finetuning import with_classifier
from fewfit.training.loop import DivergedError, train
from fewfit.training.objectives import Supervised
from fewfit.training.settings import Schedule

_FROZEN_AT_ONCE = 2048
_EPOCHS_OF_PATIENCE = 2


def finetune(task: Task, network: Candidate, settings: TrialSettings) -> TrialResult:
    keep_freed_memory()
    backbone = _backbone(network, settings.size)
    inputs, frozen_seconds = _pixels(task, task.preprocessing(backbone.preprocessing)), 0.0
    with PeakMemory(settings.device) as memory:
        if settings.tune == "head":
            inputs, frozen_seconds = _frozen(task, backbone, settings.device)
        search = _Search(task, backbone, inputs, settings)
        for rate in sorted(settings.rates):
            search.train(rate)
        measurements = [search.test(epochs, frozen_seconds, memory) for epochs in settings.epochs]
    return TrialResult(measurements=tuple(measurements))


def forget() -> None:
    """Free what consecutive trials share."""
    for shared in (_backbone, _pixels, _frozen):
        shared.cache_clear()


@lru_cache(maxsize=1)
def _backbone(network: Candidate, size: int | None) -> Backbone:
    return network.backbone(size)


@lru_cache(maxsize=1)
def _pixels(task: Task, preprocessing: Preprocessing) -> np.ndarray:
    return decode_all(task.images.sources, preprocessing)


@lru_cache(maxsize=1)
def _frozen(task: Task, backbone: Backbone, device: str) -> tuple[np.ndarray, float]:
    """The classifier's input for each image, and the seconds for all but the test images."""
    pixels = _pixels(task, task.preprocessing(backbone.preprocessing))
    body = with_classifier(backbone, task.classes, "head", 0).encoder.eval()
    shape = body(normalise(torch.tensor(pixels[:1]), backbone.preprocessing)).shape[1:]
    flat = Backbone(nn.Sequential(body, nn.Flatten()), backbone.spec)
    outputs, began = allocate((len(pixels), *shape), np.float32), time.perf_counter()
    for start in range(0, len(pixels), _FROZEN_AT_ONCE):
        rows = slice(start, start + _FROZEN_AT_ONCE)
        outputs[rows] = embed_pixels(flat, pixels[rows], device=device).reshape(-1, *shape)
    return outputs, (time.perf_counter() - began) * float(np.mean(task.folds != TEST))


@dataclass(frozen=True)
class _Kept:
    score: tuple[float, float] = (-math.inf, 0)  # accuracy, then the negative loss for ties
    rate: float = 0
    epoch: int = 0
    weights: dict[str, Tensor] = field(default_factory=dict)


class _Hopeless(Exception):
    """Ends the training at one rate."""


class _Search:
    """The rate is constant, so the longest training holds each shorter one as its beginning."""

    def __init__(
        self, task: Task, backbone: Backbone, inputs: np.ndarray, settings: TrialSettings
    ) -> None:
        self.task, self.backbone, self.inputs, self.settings = task, backbone, inputs, settings
        self.on_pixels = settings.tune == "full"
        self.fabric = single_fabric(settings.device, mixed_precision=self.on_pixels)
        self.kept = dict.fromkeys(settings.epochs, _Kept())
        self.validation = task.weighing(np.flatnonzero(task.folds == VALIDATION))
        # By rate, after each epoch.
        self.accuracies: dict[float, list[float]] = {}
        self.seconds: dict[float, list[float]] = {}

    def train(self, rate: float) -> None:
        task, settings = self.task, self.settings
        whole = with_classifier(self.backbone, task.classes, settings.tune, settings.seed)
        self.parameters = sum(weight.numel() for weight in whole.parameters())
        self.objective = whole if self.on_pixels else Supervised(nn.Identity(), whole.head)
        batches = ShuffledBatches(
            self.inputs,
            task.labels,
            batch_size=settings.batch_size,
            augmenter=Augmenter(self.backbone.preprocessing) if self.on_pixels else None,
            rows=np.flatnonzero(task.folds == TRAIN),
            seed=settings.seed,
        )
        self.accuracies[rate], self.seconds[rate], began = [], [], time.perf_counter()
        # A rate that runs away keeps the best that it had reached.
        with suppress(DivergedError, _Hopeless):
            train(
                self.objective,
                batches,
                Schedule(epochs=max(settings.epochs), optimizer="adam", learning_rate=rate),
                device=self.fabric,
                on_epoch=lambda _: self._validate(rate, began),
                description=f"{self.backbone.name} at {rate:g}",
            )

    def test(self, epochs: int, frozen_seconds: float, memory: PeakMemory) -> Measurement:
        kept = self.kept[epochs]
        if not kept.weights:
            raise DivergedError("Training diverged at every rate. Give a lower --rate.")
        self.objective.load_state_dict(kept.weights, strict=False)
        return Measurement(
            rows=tuple(np.flatnonzero(self.task.folds == TEST).tolist()),
            hits=tuple(self._score(TEST)[0].tolist()),
            parameters=self.parameters,
            trainable_parameters=sum(weight.numel() for weight in self.objective.parameters()),
            train_seconds=frozen_seconds + self.seconds[kept.rate][:epochs][-1],
            peak_memory_mb=memory.mb,
            epochs=epochs,
            learning_rate=kept.rate,
            best_epoch=kept.epoch,
            validation_accuracy=kept.score[0],
            validation_loss=-kept.score[1],
            validation_by_rate=self._best_by_rate(epochs),
        )

    def _validate(self, rate: float, began: float) -> None:
        hits, losses = self._score(VALIDATION)
        if not np.isfinite(losses).all():
            raise _Hopeless
        self.objective.train()
        score = self.validation.mean(hits), -self.validation.mean(losses)
        self.accuracies[rate].append(score[0])
        epoch = len(self.accuracies[rate])
        if beaten := [at for at, kept in self.kept.items() if epoch <= at and score > kept.score]:
            best = _Kept(score, rate, epoch, changing_weights(self.objective))
            self.kept |= dict.fromkeys(beaten, best)
        self.seconds[rate].append(time.perf_counter() - began)
        # A higher rate ought to lead at first. One that clearly trails has wrecked the features.
        if self.settings.give_up and self.on_pixels and epoch >= _EPOCHS_OF_PATIENCE:
            so_far = self._best_by_rate(epoch)
            if wilson(so_far[rate], self.validation.count).high < max(so_far.values()) - 1e-9:
                raise _Hopeless

    def _best_by_rate(self, epochs: int) -> dict[float, float]:
        return {rate: max(curve[:epochs]) for rate, curve in self.accuracies.items() if curve}

    @torch.no_grad()
    def _score(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Each image's hit and loss."""
        self.objective.eval()
        rows, step, parts = np.flatnonzero(self.task.folds == fold), self.settings.batch_size, []
        for start in range(0, len(rows), step):
            inputs = torch.from_numpy(self.inputs[rows[start : start + step]]).to(
                self.fabric.device
            )
            if self.on_pixels:
                with self.fabric.autocast():
                    inputs = self.objective.encoder(normalise(inputs, self.backbone.preprocessing))
            parts.append(self.objective.head(inputs.float()))
        logits, labels = torch.cat(parts).cpu(), self.task.labels[rows]
        losses = nn.functional.cross_entropy(logits, torch.from_numpy(labels), reduction="none")
        return logits.argmax(1).numpy() == labels, losses.numpy()
