"""The global similarity compatibility measure.

Zheng, Zhang, Tian, Zeng and Du, "Detach and unite: A simple meta-transfer for few-shot learning",
Eq. 14 to 21. A sample's new embedding is its cosine to every sample of the episode, queries
included, so it is transductive. This is the formula as written; the paper's figures very probably
come from SOT.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from fewfit.heads.geometry import cosine, unit
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class GSCM:
    """Cosine between rows of the episode's Gram matrix, in memory linear in the queries."""

    scale: float = 10.0
    transductive: ClassVar[bool] = True

    def fit(self, support: Support) -> Support:
        return support.normalised()

    def score(self, state: Support, queries: Tensor) -> Tensor:
        queries, means = unit(queries), state.class_means()
        episode = torch.cat([state.features, queries], dim=1)
        samples, width = episode.shape[1:]
        if samples <= width:
            return self.scale * cosine(queries @ episode.mT, means @ episode.mT)
        # With the episode's rows F, (Fa)·(Fb) = aᵀ(FᵀF)b, and FᵀF is only [width, width].
        metric = episode.mT @ episode
        return self.scale * _unit_under(metric, queries) @ (_unit_under(metric, means) @ metric).mT


def _unit_under(metric: Tensor, rows: Tensor) -> Tensor:
    return rows * ((rows @ metric) * rows).sum(-1, keepdim=True).clamp_min(1e-24).rsqrt()
