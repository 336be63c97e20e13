"""Centre, normalise, and take the nearest class mean.

Wang, Chao, Weinberger and van der Maaten 2019, "SimpleShot: Revisiting Nearest-Neighbor
Classification for Few-Shot Learning". Means are compared by cosine, which at one shot ranks them
as the paper's Euclidean distance does.
"""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from fewfit.heads.geometry import cosine, unit
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class SimpleShot:
    """`centre` [width] is the base classes' mean feature. Without it the support's mean serves."""

    centre: Tensor | None = None
    scale: float = 10.0
    transductive: ClassVar[bool] = False

    def fit(self, support: Support) -> tuple[Tensor, Tensor]:
        if self.centre is None:
            centre = support.class_means().mean(1, keepdim=True)
        else:
            centre = self.centre.to(support.features)
        return centre, support.with_features(unit(support.features - centre)).class_means()

    def score(self, state: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        centre, means = state
        return self.scale * cosine(queries - centre, means)
