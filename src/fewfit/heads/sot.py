"""Prototypes of each sample's row in an optimal transport of the episode onto itself.

Shalam and Korman 2022, "The Self-Optimal-Transport Feature Transform". The released code of
"Detach and unite" imports it, and its gains are those that the paper reports for GSCM.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from fewfit.heads.geometry import cosine, unit
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class SOT:
    """The authors' settings. Time and memory are quadratic in the queries."""

    temperature: float = 0.1
    steps: int = 10
    centre: bool = False
    scale: float = 10.0
    transductive: ClassVar[bool] = True

    def fit(self, support: Support) -> Support:
        return support

    def score(self, state: Support, queries: Tensor) -> Tensor:
        rows = self.transform(torch.cat([state.features, queries], dim=1))
        support, queries = rows.split([state.labels.shape[1], queries.shape[1]], dim=1)
        return self.scale * cosine(queries, state.with_features(support).class_means())

    def transform(self, rows: Tensor) -> Tensor:
        """[episodes, samples, width] to [episodes, samples, samples]."""
        rows = unit(rows - rows.mean(1, keepdim=True) if self.centre else rows)
        itself = torch.eye(rows.shape[1], dtype=torch.bool, device=rows.device)
        kernel = ((rows @ rows.mT - 1) / self.temperature).exp().masked_fill(itself, 0)
        # Sinkhorn's steps. The kernel is symmetric, so it serves for rows and columns alike.
        by_row = by_column = torch.ones_like(kernel[:, :1])
        for _ in range(self.steps):
            by_row = 1 / (by_column @ kernel)
            by_column = 1 / (by_row @ kernel)
        plan = by_row.mT * kernel * by_column
        return (plan / plan.amax((1, 2), keepdim=True)).masked_fill(itself, 1)


@dataclass(frozen=True)
class CentredSOT(SOT):
    """fewfit's variant: centred on the episode, at a temperature chosen on validation classes."""

    temperature: float = 0.2
    centre: bool = True
