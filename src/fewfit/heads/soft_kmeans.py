"""Class means refined by the queries that lean toward them.

Ren et al. 2018, "Meta-Learning for Semi-Supervised Few-Shot Classification", with the centring and
repeated steps of Bendou et al. 2022, "EASY: Ensemble Augmented-Shot Y-shaped Learning".
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from fewfit.heads.geometry import closeness, unit
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class SoftKMeans:
    """Features are centred on the episode's mean and normalised. The support keeps its labels."""

    scale: float = 5.0
    steps: int = 30
    transductive: ClassVar[bool] = True

    def fit(self, support: Support) -> Support:
        return support

    def score(self, state: Support, queries: Tensor) -> Tensor:
        centre = torch.cat([state.features, queries], dim=1).mean(1, keepdim=True)
        queries = unit(queries - centre)
        members = state.one_hot().mT
        sums, shots = members @ unit(state.features - centre), members.sum(2, keepdim=True)
        means = sums / shots
        for _ in range(self.steps):
            shares = (self.scale * closeness(means, queries)).softmax(1)
            means = torch.baddbmm(sums, shares, queries) / (shots + shares.sum(2, keepdim=True))
        return self.scale * closeness(means, queries).mT
