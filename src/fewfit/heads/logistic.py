"""Multinomial logistic regression on features of unit length.

Tian, Wang, Krishnan, Tenenbaum and Isola 2020, "Rethinking Few-Shot Image Classification: a Good
Embedding Is All You Need?", which uses scikit-learn's objective with C = 1.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from fewfit.heads.geometry import length
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class Logistic:
    """Classes weigh the same whatever their shots. A larger `c` needs more steps, as its root."""

    c: float = 1.0
    steps: int = 50
    transductive: ClassVar[bool] = False

    def fit(self, support: Support) -> tuple[Tensor, Tensor]:
        """Weights [episodes, way, width] and intercepts [episodes, way, 1], by Nesterov's method.

        The weights are a mix of the support's rows, so the steps run on the mix and the kernel.
        """
        support = support.normalised()
        # The intercept has no penalty, so centring changes no prediction and speeds convergence.
        centre = support.class_means().mean(1, keepdim=True)
        rows = support.features - centre
        kernel = rows @ rows.mT
        targets = support.one_hot().mT
        costs = self.c * support.balance()[:, None]
        # Böhning's bound: the softmax loss's curvature is at most half the kernel's norm.
        curvature = (
            1 + torch.linalg.matrix_norm(kernel * (costs * costs.mT).sqrt(), keepdim=True) / 2
        )
        momentum = (curvature.sqrt() - 1) / (curvature.sqrt() + 1)
        intercept_rate = 2 / costs.sum(2, keepdim=True)

        mix = ahead = torch.zeros_like(targets)
        intercept = torch.zeros_like(targets[..., :1])
        for _ in range(self.steps):
            error = costs * (torch.baddbmm(intercept, ahead, kernel).softmax(1) - targets)
            intercept = intercept - intercept_rate * error.sum(2, keepdim=True)
            earlier, mix = mix, ahead - (error + ahead) / curvature
            ahead = mix + momentum * (mix - earlier)
        weights = mix @ rows
        return weights, intercept - weights @ centre.mT

    def score(self, state: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        weights, intercept = state
        return (weights @ queries.mT).mT / length(queries) + intercept.mT
