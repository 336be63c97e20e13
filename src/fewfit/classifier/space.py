"""The space that the head works in: each part of the features centred, evened and of length 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewfit.classifier.rows import EPSILON
from fewfit.features.taps import Tap

# A dimension is divided by the root of its variance plus this share of its part's mean variance.
# Chosen on the development tasks.
_SOFTNESS = 0.3


@dataclass(frozen=True, eq=False)
class Space:
    taps: tuple[Tap, ...]
    centre: np.ndarray  # float32 [width]
    scale: np.ndarray  # float32 [width]

    @classmethod
    def fit(cls, taps: Sequence[Tap], features: np.ndarray, weights: np.ndarray) -> "Space":
        rows, shares = features.astype(np.float32), (weights / weights.sum()).astype(np.float32)
        centre = shares @ rows
        rows -= centre
        variance = shares @ np.square(rows, out=rows)
        for part in slices(taps):
            variance[part] += _SOFTNESS * variance[part].mean()
        return cls(tuple(taps), centre, 1 / np.sqrt(variance + np.float32(EPSILON)))

    @cached_property
    def parts(self) -> list[slice]:
        return slices(self.taps)

    def lengths(self, evened: np.ndarray) -> np.ndarray:
        """[..., parts]; 1 for a level, which keeps its own."""
        starts = [part.start for part in self.parts]
        squares = np.add.reduceat(np.square(evened), starts, axis=-1) + np.float32(EPSILON)
        squares[..., [tap.is_level for tap in self.taps]] = 1
        return np.sqrt(squares)

    def widened(self, by_part: np.ndarray) -> np.ndarray:
        """[..., parts] to float32 [..., width]"""
        return np.repeat(by_part.astype(np.float32), [tap.width for tap in self.taps], axis=-1)

    def project(self, features: np.ndarray, mix: np.ndarray | None = None) -> np.ndarray:
        """float32 [..., width]. With `mix`, products of rows weigh the parts' cosines by it."""
        evened = (features.astype(np.float32) - self.centre) * self.scale
        evened *= self.widened((1 if mix is None else np.sqrt(mix)) / self.lengths(evened))
        return evened


def slices(taps: Sequence[Tap]) -> list[slice]:
    ends = np.cumsum([tap.width for tap in taps]).tolist()
    return [slice(end - tap.width, end) for tap, end in zip(taps, ends, strict=True)]
