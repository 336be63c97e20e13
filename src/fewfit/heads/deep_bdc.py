"""Prototypes of Brownian distance covariance matrices.

Xie, Long, Lv, Wang and Li 2022, "Joint Distribution Matters: Deep Brownian Distance Covariance for
Few-Shot Classification" (Meta DeepBDC). Prototypes are compared by squared distance at every shot.
"""

import math

import torch
from torch import Tensor, nn

from fewfit.heads.protocol import Support
from fewfit.heads.prototype import EuclideanPrototype


class DeepBDC(nn.Module):
    """With `channels`, a 1×1 convolution first reduces the maps to that many."""

    reads = "maps"
    transductive = False

    def __init__(
        self, shape: tuple[int, int, int], channels: int | None = None, scale: float = 1.0
    ) -> None:
        super().__init__()
        self.scale, self.reduce = scale, nn.Sequential()
        if channels:
            convolution = nn.Conv2d(shape[0], channels, 1, bias=False)
            self.reduce = nn.Sequential(convolution, nn.BatchNorm2d(channels), nn.ReLU())
        # The authors' starting value.
        self.log_temperature = nn.Parameter(torch.tensor(-math.log(2 * shape[1] * shape[2])))

    def fit(self, support: Support) -> Tensor:
        return support.with_features(self.pool(support.features)).class_means()

    def score(self, state: Tensor, queries: Tensor) -> Tensor:
        return self.scale * EuclideanPrototype().score(state, self.pool(queries))

    def pool(self, maps: Tensor) -> Tensor:
        """The upper triangle of the double-centred distances between each image's channels."""
        channels = self.reduce(maps.flatten(0, 1)).flatten(2)
        products = channels @ channels.mT
        squares = products.diagonal(0, 1, 2)[:, None]
        squared = (squares + squares.mT - 2 * products).clamp_min(0)
        distances = (self.log_temperature.exp() * squared + 1e-5).sqrt()
        means = distances.mean(1, keepdim=True)
        centred = distances - means - means.mT + means.mean(2, keepdim=True)
        rows, columns = torch.triu_indices(*centred.shape[1:], device=maps.device)
        return centred[:, rows, columns].unflatten(0, maps.shape[:2])
