"""Scoring an encoder while it trains, in episodes of classes that it does not train on."""

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import Tensor

from fewfit.backbones.backbone import Backbone, normalise
from fewfit.evaluation.episodes import draw_episodes
from fewfit.evaluation.scoring import score_episodes
from fewfit.heads.prototype import Prototype
from fewfit.training.settings import Validation

_CPU_PIXELS_AT_ONCE = 2**17
_ACCELERATOR_PIXELS_AT_ONCE = 2**21


class EpisodicValidation:
    """Called, gives the prototypes' mean accuracy. All runs and seeds meet the same episodes."""

    def __init__(
        self,
        backbone: Backbone,
        pixels: np.ndarray,
        labels: np.ndarray,
        settings: Validation,
        fabric: Fabric,
        class_names: tuple[str, ...] | None = None,
    ) -> None:
        self.backbone, self.pixels, self.fabric = backbone, pixels, fabric
        most = settings.images_per_class or len(labels)
        self.rows = np.flatnonzero(places_in_class(labels) < most)
        self.episodes = draw_episodes(
            labels[self.rows],
            way=settings.way,
            shot=settings.shot,
            query=settings.query,
            numbers=range(settings.episodes),
            class_names=class_names,
        )

    def __call__(self) -> float:
        on_cpu = self.fabric.device.type == "cpu"
        budget = _CPU_PIXELS_AT_ONCE if on_cpu else _ACCELERATOR_PIXELS_AT_ONCE
        each = max(1, budget // self.pixels.shape[1] ** 2)
        starts = range(0, len(self.rows), each)
        features = torch.cat([self._encode(self.rows[start : start + each]) for start in starts])
        if not features.isfinite().all():
            return float("nan")
        return float(score_episodes(Prototype(), features, self.episodes).mean())

    def _encode(self, rows: np.ndarray) -> Tensor:
        pixels = torch.from_numpy(self.pixels[rows]).to(self.fabric.device)
        with self.fabric.autocast():
            return self.backbone.network(normalise(pixels, self.backbone.preprocessing)).float()


def places_in_class(labels: np.ndarray) -> np.ndarray:
    """For each image, how many of its class come before it."""
    order = np.argsort(labels, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return places


def held_out(labels: np.ndarray, count: int) -> np.ndarray:
    """A mask of the last `count` images of each class."""
    return places_in_class(labels[::-1])[::-1] < count
