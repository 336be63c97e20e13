"""Scoring an encoder while it trains, in episodes of classes that it does not train on."""

import numpy as np
from lightning_fabric import Fabric
from torch import Tensor

from fewfit.backbones.backbone import Backbone
from fewfit.datasets.split import Split
from fewfit.evaluation.episode_groups import keep_apart, without_copies
from fewfit.evaluation.episode_inputs import input_table
from fewfit.evaluation.episodes import draw_episodes
from fewfit.evaluation.scoring import score_episodes, seeded_for
from fewfit.heads.protocol import Head, what_it_reads
from fewfit.training.holdout import rank_in_class
from fewfit.training.settings import Validation


class EpisodicValidation:
    """Called with a head, gives its mean accuracy. All runs and seeds meet the same episodes."""

    def __init__(
        self, backbone: Backbone, split: Split, settings: Validation, fabric: Fabric
    ) -> None:
        self.backbone, self.fabric = backbone, fabric
        split, groups = without_copies(split)
        kept = rank_in_class(split.labels) < (settings.images_per_class or len(split))
        self.pixels, labels = split.pixels if kept.all() else split.pixels[kept], split.labels[kept]
        self.episodes = draw_episodes(
            labels,
            way=settings.way,
            shot=settings.shot,
            query=settings.query,
            numbers=range(settings.episodes),
            class_names=split.classes,
        )
        if groups is not None:
            options = "validation.query or validation.shot"
            self.episodes = keep_apart(
                self.episodes, labels, groups[kept], split.classes, (0, 0), options
            )

    def __call__(self, head: Head) -> float:
        rows = np.union1d(self.episodes.support, self.episodes.query)
        reads, device = what_it_reads(head), str(self.fabric.device)
        with self.fabric.autocast():
            table = input_table(reads, self.backbone, self.pixels, rows, device)
        if isinstance(table, Tensor) and not table.isfinite().all():
            return float("nan")
        with seeded_for(head, 0):
            return float(score_episodes(head, table, self.episodes).mean())
