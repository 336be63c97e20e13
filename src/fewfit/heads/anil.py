"""MAML whose inner loop adapts the last layer alone.

Raghu, Raghu, Bengio and Vinyals 2020, "Rapid Learning or Feature Reuse? Towards Understanding the
Effectiveness of MAML". As in fewfit's MAML, that layer starts each episode at zero, and reads
features that are centred on the support and have a fixed length.
"""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor
from torch.nn import functional

from fewfit.heads.geometry import unit
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class ANIL:
    """The steps and rate are those of MAML on 20-way Omniglot."""

    steps: int = 5
    rate: float = 0.1
    length: float = 20.0
    transductive: ClassVar[bool] = False

    def fit(self, support: Support) -> tuple[Tensor, Tensor]:
        """The layer [episodes, way, width + 1] and the centre. All episodes step at once."""
        shares = support.balance()[..., None] / support.labels.shape[1]
        centre = (shares * support.features).sum(1, keepdim=True)
        rows, targets = layer_inputs(support.features, centre, self.length), support.one_hot()
        weights = rows.new_zeros(len(rows), support.way, rows.shape[2])
        for _ in range(self.steps):
            errors = shares * ((rows @ weights.mT).softmax(2) - targets)
            weights = weights - self.rate * errors.mT @ rows
        return weights, centre

    def score(self, state: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        weights, centre = state
        return layer_inputs(queries, centre, self.length) @ weights.mT


def layer_inputs(features: Tensor, centre: Tensor, length: float) -> Tensor:
    """Centred features of this length, and a last one that is always 1, whose weight is the bias.

    Features after a ReLU share a large mean, which would swamp a few steps from zero. With a fixed
    length, one rate suits features of any scale.
    """
    return functional.pad(length * unit(features - centre), (0, 1), value=1)
