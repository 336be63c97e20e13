"""MAML whose inner loop adapts the last layer alone.

Raghu, Raghu, Bengio and Vinyals 2020, "Rapid Learning or Feature Reuse? Towards Understanding the
Effectiveness of MAML". As in fewfit's MAML, that layer starts each episode at zero.
"""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor
from torch.nn import functional

from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class ANIL:
    """The steps and rate are those of MAML on 20-way Omniglot."""

    steps: int = 5
    rate: float = 0.1
    transductive: ClassVar[bool] = False

    def fit(self, support: Support) -> Tensor:
        """[episodes, way, width + 1]. The gradient is written out, so all episodes step at once."""
        rows, targets = with_bias(support.features), support.one_hot()
        shares = support.balance()[..., None] / rows.shape[1]
        weights = rows.new_zeros(len(rows), support.way, rows.shape[2])
        for _ in range(self.steps):
            errors = shares * ((rows @ weights.mT).softmax(2) - targets)
            weights = weights - self.rate * errors.mT @ rows
        return weights

    def score(self, state: Tensor, queries: Tensor) -> Tensor:
        return with_bias(queries) @ state.mT


def with_bias(features: Tensor) -> Tensor:
    """A last feature that is always 1, whose weight is the bias."""
    return functional.pad(features, (0, 1), value=1)
