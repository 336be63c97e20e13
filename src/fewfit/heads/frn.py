"""A query belongs to the class whose feature maps reconstruct its own best.

Wertheimer, Tang and Hariharan 2021, "Few-Shot Classification with Feature Map Reconstruction
Networks", without the auxiliary loss on the support.
"""

import torch
from torch import Tensor, nn

from fewfit.heads.protocol import Support


class FRN(nn.Module):
    """Ridge regression from a class's cells to a query's. α, β and the scale γ are learnt."""

    reads = "maps"
    transductive = False

    def __init__(self, scale: float = 1.0) -> None:
        super().__init__()
        self.alpha, self.beta = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))
        self.scale = nn.Parameter(torch.tensor(float(scale)))

    def fit(self, support: Support) -> Tensor:
        """[episodes, way, channels, channels]: what takes a cell to its error under each class."""
        maps = support.features.flatten(3)  # [episodes, samples, channels, cells]
        channels, cells = maps.shape[2:]
        shots = support.one_hot().sum(1)[..., None, None]
        moments = shots * support.with_features(maps @ maps.mT).class_means()
        identity = torch.eye(channels, dtype=maps.dtype, device=maps.device)
        penalty = shots * cells / channels * self.alpha.exp()
        # Large features would leave float32 too few digits for the penalty.
        exact = maps.dtype if maps.is_mps else torch.float64
        projection = torch.linalg.solve(moments.to(exact) + penalty * identity, moments.to(exact))
        return identity - self.beta.exp() * projection.to(maps.dtype)

    def score(self, state: Tensor, queries: Tensor) -> Tensor:
        errors = torch.einsum("eqcr,ewcd->eqwrd", queries.flatten(3), state)
        return -self.scale * errors.square().sum(4).mean(3)
