"""Prototypes rectified with shifted, pseudo-labelled queries.

Liu, Song and Qin 2020, "Prototype Rectification for Few-Shot Learning", in EasyFSL's form: every
query is used, weighted by the exponential of its cosine.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from fewfit.heads.geometry import length, unit
from fewfit.heads.protocol import Support


@dataclass(frozen=True)
class BDCSPN:
    scale: float = 10.0
    transductive: ClassVar[bool] = True

    def fit(self, support: Support) -> Support:
        return support.normalised()

    def score(self, state: Support, queries: Tensor) -> Tensor:
        lengths = length(queries).mT
        means = rectified_means(state, queries, lengths)
        return (unit(means) @ queries.mT * (self.scale / lengths)).mT


def rectified_means(support: Support, queries: Tensor, lengths: Tensor) -> Tensor:
    """[episodes, way, width], from a unit support and queries of `lengths` [episodes, 1, queries].

    Each query is normalised, then shifted so that the queries' mean is the support's. Both are
    done on inner products, which spares two copies of the queries.
    """
    directions = unit(support.class_means())
    shift = support.features.mean(1, keepdim=True) - (1 / lengths / lengths.shape[2]) @ queries
    axes = torch.cat([directions, shift], dim=1)
    along, offsets = axes @ queries.mT / lengths, axes @ shift.mT
    shifted_lengths = (1 + 2 * along[:, -1:] + offsets[:, -1:]).clamp_min(1e-6).sqrt()
    cosines = (along + offsets)[:, :-1] / shifted_lengths
    best = cosines.amax(1, keepdim=True)
    guessed = (cosines == best) * best.exp()
    known = support.one_hot().mT * (directions @ support.features.mT).exp()
    guessed_total = guessed.sum(2, keepdim=True)
    sums = torch.baddbmm(known @ support.features, guessed / lengths, queries)
    return sums.addcmul(guessed_total, shift) / (known.sum(2, keepdim=True) + guessed_total)
