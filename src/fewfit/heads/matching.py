"""Attention over the support images, by cosine.

Vinyals, Blundell, Lillicrap, Kavukcuoglu and Wierstra 2016, "Matching Networks for One Shot
Learning", without the optional full-context LSTMs, which have to be trained.
"""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from fewfit.heads.geometry import length
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class Matching:
    """The logarithm of each class's attention, weighted so that more shots earn no more of it."""

    scale: float = 1.0
    transductive: ClassVar[bool] = False

    def fit(self, support: Support) -> tuple[Tensor, Tensor]:
        return support.features, support.one_hot() * support.balance()[..., None]

    def score(self, state: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        features, votes = state
        products = features @ queries.mT
        attention = (products * (self.scale / length(features)) / length(queries).mT).softmax(1)
        return (votes.mT @ attention).clamp_min(1e-30).log().mT
