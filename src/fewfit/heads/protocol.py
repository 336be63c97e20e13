"""What every head is given, and what it must do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args, runtime_checkable

from fewfit.errors import InputError
from fewfit.heads.geometry import namespace, unit

if TYPE_CHECKING:
    from torch import Tensor

Reads = Literal["features", "maps", "images"]


@dataclass(frozen=True, eq=False)
class Support:
    """The labelled features of a batch of episodes. Classes may have unequal shots."""

    features: Tensor  # float [episodes, samples, width], or maps or images in place of width
    labels: Tensor  # int64 [episodes, samples]; each of 0 to way - 1 occurs in each episode
    way: int

    def one_hot(self) -> Tensor:
        """[episodes, samples, way], in the features' type."""
        library = namespace(self.labels)
        classes = library.arange(self.way, device=self.labels.device)
        members = self.labels[:, None] == classes[:, None]
        return library.asarray(members, dtype=self.features.dtype).mT

    def class_means(self) -> Tensor:
        """[episodes, way, ...]"""
        members, (episodes, samples, *shape) = self.one_hot().mT, self.features.shape
        means = members / members.sum(2)[..., None] @ self.features.reshape(episodes, samples, -1)
        return means.reshape(episodes, self.way, *shape)

    def balance(self) -> Tensor:
        """[episodes, samples]: weights that give each class the same total; 1 at equal shots."""
        shots = self.one_hot().sum(1).gather(1, self.labels)
        return self.labels.shape[1] / self.way / shots

    def with_features(self, features: Tensor) -> Support:
        return Support(features, self.labels, self.way)

    def normalised(self) -> Support:
        """The same support with features of unit length."""
        return self.with_features(unit(self.features))


@runtime_checkable
class Head(Protocol):
    """A way from features to class scores. Any object or `nn.Module` with these members is one.

    It may also have `reads`, which is "features", "maps" or "images"; `loss(logits, labels)`, for
    meta-training; and `needs_training`, if its starting weights mean nothing.
    """

    @property
    def transductive(self) -> bool:
        """Whether a query's scores depend on the other queries of its episode."""

    def fit(self, support: Support) -> Any:
        """Return all that `score` needs to know of the support."""

    def score(self, state: Any, queries: Tensor) -> Tensor:
        """[episodes, queries, width] to logits [episodes, queries, way]. Changes nothing."""


def what_it_reads(head: object) -> Reads:
    """Of a head or its class."""
    reads: Any = getattr(head, "reads", "features")
    if reads not in get_args(Reads):
        raise InputError(f"A head reads one of {', '.join(get_args(Reads))}, not {reads!r}.")
    return reads


def is_ours(head: object) -> bool:
    """Whether fewfit's tests vouch for it. A subclass in another file is not."""
    return type(head).__module__.startswith("fewfit.")


def checked(head: Any, name: str) -> Head:
    if not isinstance(head, Head) or isinstance(head, type):
        raise InputError(
            f"{name} is not a head. Give an object with `transductive`, `fit(support)` and "
            "`score(state, queries)`."
        )
    return head
