"""GSCM on the square root of a softmax of the Gram matrix: fewfit's own variant.

Plain GSCM ("Detach and unite", Eq. 14 to 21) gives the many unrelated samples as much say as the
few near ones. The softmax keeps the near ones, and after the root the cosine of two rows is the
Bhattacharyya coefficient of their neighbourhoods.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from fewfit.heads.geometry import QUERY_CHUNK, cosine, unit
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class SoftmaxGSCM:
    """Time is quadratic in the queries, and memory linear."""

    temperature: float = 0.1
    scale: float = 10.0
    transductive: ClassVar[bool] = True

    def fit(self, support: Support) -> Support:
        return support.normalised()

    def score(self, state: Support, queries: Tensor) -> Tensor:
        queries = unit(queries)
        episode = torch.cat([state.features, queries], dim=1)

        def neighbourhoods(rows: Tensor) -> Tensor:
            return (rows @ episode.mT / self.temperature).softmax(-1).sqrt()

        means = state.with_features(neighbourhoods(state.features)).class_means()
        parts = [cosine(neighbourhoods(part), means) for part in queries.split(QUERY_CHUNK, dim=1)]
        return self.scale * torch.cat(parts, dim=1)
