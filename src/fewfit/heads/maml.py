"""Gradient steps of the whole network on each episode's support.

Finn, Abbeel and Levine 2017, "Model-Agnostic Meta-Learning for Fast Adaptation of Deep Networks".
The last layer starts each episode at zero, where the paper learns its start, so that a run serves
any way and any order of classes. It reads features that are centred on the support and have a fixed
length. In tests BatchNorm uses its running statistics, where the authors' code uses the queries',
which is transductive.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from fewfit.heads.anil import layer_inputs
from fewfit.heads.protocol import Support

# The last layer, then each of the encoder's parameters.
Weights = list[Tensor]
# An episode's weights, and the centre of its support's features under them.
Adapted = tuple[Weights, Tensor]


@dataclass(frozen=True)
class MAML:
    """The steps and rate are the paper's for mini-ImageNet. `width` is the encoder's.

    The last layer's step grows with `rate` × `length`², which is about ANIL's.
    """

    encoder: nn.Module
    width: int
    steps: int = 5
    rate: float = 0.01
    length: float = 60.0
    second_order: ClassVar[bool] = True
    reads: ClassVar[str] = "images"
    transductive: ClassVar[bool] = False

    def fit(self, support: Support) -> list[Adapted]:
        shares = support.balance() / support.labels.shape[1]
        episodes = zip(support.features, support.labels, shares, strict=True)
        return [self._adapt(*episode, support.way) for episode in episodes]

    def score(self, state: list[Adapted], queries: Tensor) -> Tensor:
        logits = [
            self._logits(weights, self._features(weights, images), centre)
            for (weights, centre), images in zip(state, queries, strict=True)
        ]
        return torch.stack(logits)

    def _adapt(self, images: Tensor, labels: Tensor, shares: Tensor, way: int) -> Adapted:
        keep_graph = self.second_order and torch.is_grad_enabled()
        start = [images.new_zeros(way, self.width + 1), *self.encoder.parameters()]
        weights = [w if w.requires_grad else w.detach().requires_grad_() for w in start]
        shares = shares.to(images.dtype)
        with torch.enable_grad():
            for _ in range(self.steps):
                features = self._features(weights, images)
                logits = self._logits(weights, features, shares @ features)
                loss = shares @ functional.cross_entropy(logits, labels, reduction="none")
                slopes = torch.autograd.grad(
                    loss, weights, create_graph=keep_graph, materialize_grads=True
                )
                weights = [w - self.rate * slope for w, slope in zip(weights, slopes, strict=True)]
        return weights, shares @ self._features(weights, images)

    def _features(self, weights: Weights, images: Tensor) -> Tensor:
        names = (name for name, _ in self.encoder.named_parameters())
        return functional_call(self.encoder, dict(zip(names, weights[1:], strict=True)), images)

    def _logits(self, weights: Weights, features: Tensor, centre: Tensor) -> Tensor:
        return layer_inputs(features, centre, self.length) @ weights[0].T


@dataclass(frozen=True)
class FirstOrderMAML(MAML):
    """Meta-training takes the inner steps as constants, and needs no second derivative."""

    second_order: ClassVar[bool] = False
