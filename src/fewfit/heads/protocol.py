"""What every head is given, and what it must do."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor

from fewfit.heads.geometry import unit


@dataclass(frozen=True, eq=False)
class Support:
    """The labelled features of a batch of episodes. Classes may have unequal shots."""

    features: Tensor  # float [episodes, samples, width]
    labels: Tensor  # int64 [episodes, samples]; each of 0 to way - 1 occurs in each episode
    way: int

    def one_hot(self) -> Tensor:
        """[episodes, samples, way], in the features' type."""
        classes = torch.arange(self.way, device=self.labels.device)
        return (self.labels[:, None] == classes[:, None]).to(self.features.dtype).mT

    def class_means(self) -> Tensor:
        """[episodes, way, width]"""
        members = self.one_hot().mT
        return members / members.sum(2, keepdim=True) @ self.features

    def balance(self) -> Tensor:
        """[episodes, samples]: weights that give each class the same total; 1 at equal shots."""
        shots = self.one_hot().sum(1).gather(1, self.labels)
        return self.labels.shape[1] / self.way / shots

    def with_features(self, features: Tensor) -> "Support":
        return Support(features, self.labels, self.way)

    def normalised(self) -> "Support":
        """The same support with features of unit length."""
        return self.with_features(unit(self.features))


@runtime_checkable
class Head(Protocol):
    """A way from features to class scores. Any object or `nn.Module` with these members is one."""

    @property
    def transductive(self) -> bool:
        """Whether a query's scores depend on the other queries of its episode."""

    def fit(self, support: Support) -> Any:
        """Return all that `score` needs to know of the support."""

    def score(self, state: Any, queries: Tensor) -> Tensor:
        """[episodes, queries, width] to logits [episodes, queries, way]. Changes nothing."""
