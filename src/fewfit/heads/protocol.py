"""What every head is given, and what it must do."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Support:
    """The labelled features of a batch of episodes. Classes may have unequal shots."""

    features: Tensor  # float [episodes, samples, width]
    labels: Tensor  # int64 [episodes, samples]; each of 0 to way - 1 occurs in each episode
    way: int

    def one_hot(self) -> Tensor:
        """[episodes, samples, way], in the features' type."""
        classes = torch.arange(self.way, device=self.labels.device)
        return (self.labels[..., None] == classes).to(self.features.dtype)

    def class_means(self) -> Tensor:
        """[episodes, way, width]"""
        members = self.one_hot()
        return (members / members.sum(1, keepdim=True)).mT @ self.features

    def with_features(self, features: Tensor) -> "Support":
        return Support(features, self.labels, self.way)


@runtime_checkable
class Head(Protocol):
    """A way from features to class scores. Any object or `nn.Module` with these members is one."""

    @property
    def transductive(self) -> bool:
        """Whether a query's scores depend on the other queries of its episode."""

    def fit(self, support: Support) -> Any:
        """Return all that `score` needs to know of the support."""

    def score(self, state: Any, queries: Tensor) -> Tensor:
        """Queries [episodes, queries, width] to logits [episodes, queries, way]. Changes nothing."""
