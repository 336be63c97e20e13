"""Ridge regression onto one-hot labels, solved in the space of the samples.

Bertinetto, Henriques, Torr and Vedaldi 2019, "Meta-learning with differentiable closed-form
solvers". They learn the penalty; here it is fixed, and the features have unit length.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from fewfit.heads.geometry import length, unit
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class Ridge:
    """Classes weigh the same whatever their shots. The state is [episodes, way, width]."""

    penalty: float = 1.0
    scale: float = 10.0
    transductive: ClassVar[bool] = False

    def fit(self, support: Support) -> Tensor:
        rows = unit(support.features)
        kernel = rows @ rows.mT + torch.diag_embed(self.penalty / support.balance())
        return torch.cholesky_solve(support.one_hot(), torch.linalg.cholesky(kernel)).mT @ rows

    def score(self, state: Tensor, queries: Tensor) -> Tensor:
        return self.scale * (state @ queries.mT).mT / length(queries)
