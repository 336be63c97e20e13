"""A power transform, then class means moved by optimal transport.

Hu, Gripon and Pateux 2021, "Leveraging the Feature Distribution in Transfer-based Few-Shot
Learning". It gives every class an equal share of the queries, and fails when they are unbalanced.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from fewfit.heads.geometry import closeness, unit
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class PTMAP:
    """`power`, `scale` and `rate` are the paper's β, λ and α. Negative features count as zero.

    `centre` is its trans-mean subtraction, which some libraries leave out.
    """

    power: float = 0.5
    scale: float = 10.0
    rate: float = 0.2
    steps: int = 20
    sinkhorn_steps: int = 30
    centre: bool = True
    transductive: ClassVar[bool] = True

    def fit(self, support: Support) -> Support:
        return support.with_features(self.transform(support.features))

    def score(self, state: Support, queries: Tensor) -> Tensor:
        queries, members = self.transform(queries), state.one_hot().mT
        sums, shots = members @ state.features, members.sum(2, keepdim=True)
        means, offsets = sums / shots, torch.zeros_like(shots)
        for _ in range(self.steps):
            logits, offsets = self._transport(means, queries, offsets)
            plan = logits.softmax(1)
            target = torch.baddbmm(sums, plan, queries) / (shots + plan.sum(2, keepdim=True))
            means = means.lerp(target, self.rate)
        return self._transport(means, queries, offsets)[0].mT

    def transform(self, rows: Tensor) -> Tensor:
        """Make the rows of the support, or of the queries, nearer to Gaussian."""
        rows = (unit(rows).relu() + 1e-6) ** self.power
        if not self.centre:
            return rows
        rows = unit(rows)
        return unit(rows - rows.mean(-2, keepdim=True))

    def _transport(self, means: Tensor, queries: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [episodes, way, queries] whose softmax uses the classes equally, by Sinkhorn.

        The means move little in a step, so each solution starts from the last one's `offsets`.
        """
        logits = self.scale * closeness(means, queries)
        kernel = (logits + offsets).softmax(1).clamp_min(1e-15)
        share = queries.shape[1] / means.shape[1]
        factors = torch.ones_like(offsets)
        for _ in range(self.sinkhorn_steps):
            factors = share / (kernel / (kernel * factors).sum(1, keepdim=True)).sum(
                2, keepdim=True
            )
        offsets = offsets + factors.log()
        return logits + offsets, offsets
