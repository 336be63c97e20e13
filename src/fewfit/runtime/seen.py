"""What a model or an export keeps of its training images, to know them among test images."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

_DIGITS = 16


@dataclass(frozen=True, eq=False)
class Seen:
    """It holds no picture and no name."""

    hashes: frozenset[str]  # each file's `short_hash`
    signatures: np.ndarray  # float16 [pictures, SIGNATURE_WIDTH]
    groups: frozenset[str]  # each declared group's `group_digest`

    @classmethod
    def of(
        cls, hashes: Iterable[str], signatures: np.ndarray, declared: Iterable[str | None]
    ) -> "Seen":
        groups = frozenset(group_digest(group) for group in declared if group is not None)
        return cls(frozenset(map(short_hash, hashes)), signatures[signatures.any(axis=1)], groups)


def short_hash(digest: str) -> str:
    return digest[:_DIGITS]


def group_digest(group: str) -> str:
    return short_hash(hashlib.sha256(group.encode(errors="surrogatepass")).hexdigest())
