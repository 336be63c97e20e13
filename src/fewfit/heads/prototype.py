"""The nearest class mean.

Snell, Swersky and Zemel 2017, "Prototypical Networks for Few-shot Learning" (Euclidean);
Chen et al. 2021, "Meta-Baseline" (scaled cosine).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from fewfit.heads.geometry import closeness, cosine, length
from fewfit.heads.protocol import Support

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Prototype:
    """Scaled cosine to each class's mean. Gradients reach the features and a tensor `scale`."""

    scale: float | Tensor = 10.0
    transductive: ClassVar[bool] = False

    def fit(self, support: Support) -> Tensor:
        return support.class_means()

    def score(self, state: Tensor, queries: Tensor) -> Tensor:
        return self.scale * cosine(queries, state)


@dataclass(frozen=True)
class EuclideanPrototype:
    """Minus the squared distance to each class's mean."""

    transductive: ClassVar[bool] = False

    def fit(self, support: Support) -> Tensor:
        return support.class_means()

    def score(self, state: Tensor, queries: Tensor) -> Tensor:
        return closeness(state, queries).mT - length(queries) ** 2
