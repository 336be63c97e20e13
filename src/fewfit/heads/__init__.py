"""From features to class scores, one method a file, all batched over episodes."""

from fewfit.errors import InputError
from fewfit.heads.protocol import Head, Support
from fewfit.heads.prototype import EuclideanPrototype, Prototype

__all__ = ["HEADS", "Head", "Support", "get_head"]

HEADS: dict[str, Head] = {"prototype": Prototype(), "euclidean": EuclideanPrototype()}


def get_head(name: str) -> Head:
    """The head of this name, with the defaults of its paper."""
    if name not in HEADS:
        raise InputError(f"There is no head named {name!r}. Use one of: {', '.join(HEADS)}.")
    return HEADS[name]
