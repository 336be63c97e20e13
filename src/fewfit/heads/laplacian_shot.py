"""Nearest rectified prototype, with neighbouring queries pulled to the same class.

Ziko, Dolz, Granger and Ben Ayed 2020, "Laplacian Regularized Few-Shot Learning".
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from fewfit.heads.bd_cspn import rectified_means
from fewfit.heads.geometry import QUERY_CHUNK, closeness, length
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class LaplacianShot:
    """`pull` is the paper's λ. Its k = 3 counts the query itself, which leaves two neighbours."""

    pull: float = 0.7
    neighbours: int = 2
    steps: int = 20
    transductive: ClassVar[bool] = True

    def fit(self, support: Support) -> Support:
        return support.normalised()

    def score(self, state: Support, queries: Tensor) -> Tensor:
        count, lengths = queries.shape[1], length(queries)
        means, queries = rectified_means(state, queries, lengths.mT), queries / lengths
        logits = alone = closeness(means, queries)
        nearest = _nearest_others(queries, min(self.neighbours, count - 1))
        lookup = nearest.mT.flatten(1)[:, None].expand(-1, state.way, -1)
        for _ in range(self.steps):
            votes = logits.softmax(1).gather(2, lookup).unflatten(2, (nearest.shape[2], count))
            logits = alone.add(votes.sum(2), alpha=self.pull)
        return logits.mT


def _nearest_others(rows: Tensor, count: int) -> Tensor:
    """[episodes, rows, count]: each unit row's nearest rows, itself left out."""
    found = []
    for start in range(0, rows.shape[1], QUERY_CHUNK):
        similarity = rows[:, start : start + QUERY_CHUNK] @ rows.mT
        similarity.diagonal(start, 1, 2).fill_(-torch.inf)
        found.append(similarity.topk(count).indices)
    return torch.cat(found, dim=1)
