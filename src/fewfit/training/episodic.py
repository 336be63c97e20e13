"""Objectives on episodes, and the one that trains an encoder through any head."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewfit.evaluation.episode_inputs import read_images
from fewfit.evaluation.scoring import head_logits
from fewfit.heads import Head, Support
from fewfit.heads.protocol import Reads, what_it_reads
from fewfit.training.objectives import Objective
from fewfit.training.settings import MetaTraining


class EpisodicObjective(Objective):
    """`labels` is [episodes, images] of base classes: the support class by class, then the queries.

    `features` has a row for each of those images.
    """

    reads: Reads = "features"

    def __init__(self, encoder: nn.Module, settings: MetaTraining) -> None:
        super().__init__(encoder)
        self.settings = settings

    def encode(self, inputs: Tensor, labels: Tensor) -> Tensor:
        if not self.settings.separate_passes:
            return read_images(self.reads, self.encoder, inputs)
        sides = [
            read_images(self.reads, self.encoder, side.flatten(0, 1)).unflatten(0, side.shape[:2])
            for side in self.divide(inputs.unflatten(0, labels.shape))
        ]
        return torch.cat(sides, dim=1).flatten(0, 1)

    def episodes(self, features: Tensor, labels: Tensor) -> tuple[Support, Tensor, Tensor]:
        """The support, the queries [episodes, queries, ...] and their labels, 0 to way - 1."""
        support, queries = self.divide(features.unflatten(0, labels.shape))
        classes = self.divide(labels)[0][:, None, :: self.settings.shot]
        support_labels, query_labels = self.divide((labels[..., None] == classes).long().argmax(2))
        return Support(support, support_labels, self.settings.way), queries, query_labels

    def head_loss(self, head: Head, features: Tensor, labels: Tensor) -> Tensor:
        """The head's own `loss` of its logits for the queries, or else their cross-entropy."""
        support, queries, answers = self.episodes(features, labels)
        logits = head_logits(head, support, queries)
        loss = getattr(head, "loss", functional.cross_entropy)
        return loss(logits.flatten(0, 1), answers.flatten())

    def divide(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """[episodes, images, ...] into the support's and the queries'."""
        count = self.settings.way * self.settings.shot
        return values[:, :count], values[:, count:]


class ThroughHead(EpisodicObjective):
    """Trains the encoder, and the head if it has parameters, on the head's answers."""

    def __init__(self, encoder: nn.Module, settings: MetaTraining, head: Head) -> None:
        super().__init__(encoder, settings)
        self.head, self.reads = head, what_it_reads(head)

    def losses(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return {"loss": self.head_loss(self.head, features, labels)}
