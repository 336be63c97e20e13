"""Class weights tuned to make the queries' labels confident and evenly used.

Boudiaf et al. 2020, "Transductive Information Maximization for Few-Shot Learning" (TIM-GD).
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from fewfit.heads.geometry import closeness, length, unit
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class TIM:
    """Minimises cross-entropy + conditional entropy - marginal entropy, each with its weight.

    `cosine` swaps the paper's squared distance for the cosine that some libraries use.
    """

    scale: float = 15.0
    support_weight: float = 0.1
    conditional_weight: float = 0.1
    marginal_weight: float = 1.0
    steps: int = 1000
    rate: float = 1e-4
    cosine: bool = False
    transductive: ClassVar[bool] = True

    def fit(self, support: Support) -> Support:
        return support.normalised()

    def score(self, state: Support, queries: Tensor) -> Tensor:
        rows = torch.cat([state.features, unit(queries)], dim=1)
        targets = state.one_hot().mT
        weights = state.class_means()
        # Adam and the gradient are written out, so that this runs where autograd is off.
        mean, square = torch.zeros_like(weights), torch.zeros_like(weights)
        for step in range(1, self.steps + 1):
            gradient = self._gradient(weights, rows, targets)
            mean, square = mean.lerp(gradient, 0.1), square.lerp(gradient.square(), 0.001)
            spread = (square / (1 - 0.999**step)).sqrt() + 1e-8
            weights = weights.addcdiv(mean, spread, value=-self.rate / (1 - 0.9**step))
        return self._logits(weights, rows[:, targets.shape[2] :]).mT

    def negentropy_slope(self, shares: Tensor, shot: float) -> Tensor:
        """The derivative of minus the entropy by each share, up to a constant."""
        return (shares + 1e-12).log()

    def _logits(self, weights: Tensor, rows: Tensor) -> Tensor:
        """[episodes, way, rows]"""
        if self.cosine:
            return self.scale * (unit(weights) @ rows.mT)
        return self.scale / 2 * closeness(weights, rows)

    def _gradient(self, weights: Tensor, rows: Tensor, targets: Tensor) -> Tensor:
        way, samples = targets.shape[1:]
        count, shot = rows.shape[1] - samples, samples / way
        known, guessed = self._logits(weights, rows).softmax(1).split([samples, count], dim=2)
        slope = self.marginal_weight * self.negentropy_slope(guessed.mean(2, keepdim=True), shot)
        slope = slope - self.conditional_weight * self.negentropy_slope(guessed, shot)
        by_query = guessed * (slope - (guessed * slope).sum(1, keepdim=True)) / count
        by_support = (known - targets) * (self.support_weight / samples)
        by_logit = self.scale * torch.cat([by_support, by_query], dim=2)
        pull = by_logit @ rows
        if self.cosine:
            direction = unit(weights)
            return (pull - (pull * direction).sum(2, keepdim=True) * direction) / length(weights)
        return pull - by_logit.sum(2, keepdim=True) * weights
