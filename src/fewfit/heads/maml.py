"""Gradient steps of the whole network on each episode's support.

Finn, Abbeel and Levine 2017, "Model-Agnostic Meta-Learning for Fast Adaptation of Deep Networks".
The last layer starts each episode at zero, where the paper learns its start, so that a run serves
any way and any order of classes. In tests BatchNorm uses its running statistics, where the authors'
code uses the queries', which is transductive.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from fewfit.heads.anil import with_bias
from fewfit.heads.protocol import Support

# The last layer, then each of the encoder's parameters.
Weights = list[Tensor]


@dataclass(frozen=True)
class MAML:
    """The steps and rate are the paper's for mini-ImageNet. `width` is the encoder's."""

    encoder: nn.Module
    width: int
    steps: int = 5
    rate: float = 0.01
    second_order: ClassVar[bool] = True
    reads: ClassVar[str] = "images"
    transductive: ClassVar[bool] = False

    def fit(self, support: Support) -> list[Weights]:
        episodes = zip(support.features, support.labels, support.balance(), strict=True)
        return [self._adapt(*episode, support.way) for episode in episodes]

    def score(self, state: list[Weights], queries: Tensor) -> Tensor:
        return torch.stack([self._logits(*pair) for pair in zip(state, queries, strict=True)])

    def _adapt(self, images: Tensor, labels: Tensor, balance: Tensor, way: int) -> Weights:
        keep_graph = self.second_order and torch.is_grad_enabled()
        start = [images.new_zeros(way, self.width + 1), *self.encoder.parameters()]
        weights = [w if w.requires_grad else w.detach().requires_grad_() for w in start]
        with torch.enable_grad():
            for _ in range(self.steps):
                logits = self._logits(weights, images)
                loss = (balance * functional.cross_entropy(logits, labels, reduction="none")).mean()
                slopes = torch.autograd.grad(
                    loss, weights, create_graph=keep_graph, materialize_grads=True
                )
                weights = [w - self.rate * slope for w, slope in zip(weights, slopes, strict=True)]
        return weights

    def _logits(self, weights: Weights, images: Tensor) -> Tensor:
        names = (name for name, _ in self.encoder.named_parameters())
        features = functional_call(self.encoder, dict(zip(names, weights[1:], strict=True)), images)
        return with_bias(features) @ weights[0].T


@dataclass(frozen=True)
class FirstOrderMAML(MAML):
    """Meta-training takes the inner steps as constants, and needs no second derivative."""

    second_order: ClassVar[bool] = False
