"""Centre, normalise, and take the nearest class mean.

Wang, Chao, Weinberger and van der Maaten 2019, "SimpleShot: Revisiting Nearest-Neighbor
Classification for Few-Shot Learning". Means are compared by cosine, which at one shot ranks them
as the paper's Euclidean distance does.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from fewfit.heads.geometry import length, namespace, unit
from fewfit.heads.protocol import Support

if TYPE_CHECKING:
    from torch import Tensor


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
            centre = namespace(support.features).as_tensor(self.centre).to(support.features)
            centre = centre.expand(len(support.features), 1, -1)
        centred = support.features - centre
        return centre, unit((support.one_hot() / length(centred)).mT @ centred)

    def score(self, state: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        # The queries are centred on their inner products, which spares a copy of them.
        centre, directions = state
        axes = namespace(centre).cat([directions, centre], dim=1)
        along, offsets = axes @ queries.mT, axes @ centre.mT
        squares = length(queries).mT.square() - 2 * along[:, -1:] + offsets[:, -1:]
        return ((along - offsets)[:, :-1] * (self.scale * squares.clamp_min(1e-12).rsqrt())).mT
