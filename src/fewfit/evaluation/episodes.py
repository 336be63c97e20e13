"""Few-shot episodes as arrays of indices.

An episode depends only on the labels, its shape, the seed and its number, so a run can resume or
be shared among processes, and two encoders meet exactly the same tasks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewfit.errors import InputError

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Episodes:
    """Rows of a data set, one episode a line. Labels count from 0 to `way - 1` in each episode."""

    support: Indices  # [episodes, way * shot]
    support_labels: Indices
    query: Indices  # [episodes, way * query]
    query_labels: Indices
    classes: Indices  # [episodes, way]: the data set's label for each label of the episode

    @property
    def way(self) -> int:
        return self.classes.shape[1]

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, part: slice) -> "Episodes":
        return Episodes(**{name: array[part] for name, array in vars(self).items()})


def draw_episodes(
    labels: ArrayLike,
    *,
    way: int,
    shot: int,
    query: int = 15,
    seed: int = 0,
    numbers: range = range(1),
    dirichlet: float | None = None,
    class_names: Sequence[str] | None = None,
) -> Episodes:
    """Draw the episodes with these numbers from images with these integer labels.

    The support comes class by class, and the queries shuffled. With `dirichlet`, the classes'
    shares of the `way * query` queries follow a symmetric Dirichlet of that concentration
    (Veilleux et al. 2021); a class that runs out of images leaves the rest to the others.
    """
    labels = np.asarray(labels)
    check_episode_shape(labels, way=way, shot=shot, query=query, class_names=class_names)
    if dirichlet is not None and not 0 < dirichlet < math.inf:
        raise InputError(f"The Dirichlet concentration must be above 0, not {dirichlet}. Try 2.")
    present, counts = np.unique(labels, return_counts=True)
    total = way * query
    most = query if dirichlet is None else min(total, int(counts.max()) - shot)
    for_classes, for_shares, for_order, for_images = _uniforms(
        seed, numbers, (way, way, total, way * (shot + most))
    )
    chosen = _without_replacement(for_classes, np.asarray(len(present)))
    positions = _without_replacement(for_images.reshape(-1, way, shot + most), counts[chosen])
    starts = np.cumsum(counts) - counts
    images = np.argsort(labels, kind="stable")[starts[chosen][..., None] + positions]

    # A slot is one of a class's candidate queries, numbered through all classes.
    slots = for_order.argsort(axis=1)
    if dirichlet is not None:
        taken = _dirichlet_slots(for_shares, dirichlet, counts[chosen] - shot, most, total)
        slots = np.take_along_axis(taken, slots, axis=1)
    return Episodes(
        support=images[..., :shot].reshape(-1, way * shot),
        support_labels=np.tile(np.arange(way).repeat(shot), (len(numbers), 1)),
        query=np.take_along_axis(images[..., shot:].reshape(-1, way * most), slots, axis=1),
        query_labels=slots // most,
        classes=present[chosen].astype(np.int64),
    )


def check_episode_shape(
    labels: ArrayLike, *, way: int, shot: int, query: int, class_names: Sequence[str] | None = None
) -> None:
    """Raise InputError unless every class can serve in an episode of this shape."""
    if way < 2 or shot < 1 or query < 1:
        raise InputError(
            "An episode needs at least 2 ways, 1 shot and 1 query, "
            f"not {way}, {shot} and {query}. Raise the one that is too low."
        )
    present, counts = np.unique(np.asarray(labels), return_counts=True)
    if len(present) < way:
        raise InputError(
            f"{way}-way episodes need {way} classes, and there are {len(present)}. "
            "Lower the way, or use a split with more classes."
        )
    short = [
        f"{class_names[label] if class_names else label} has {count}"
        for label, count in zip(present, counts, strict=True)
        if count < shot + query
    ]
    if short:
        others = f", and {len(short) - 3} more classes have too few" if len(short) > 3 else ""
        raise InputError(
            f"Each class needs {shot + query} images ({shot} support and {query} query), but "
            f"{', '.join(short[:3])}{others}. Lower the shot or the query, or add images."
        )


def _uniforms(seed: int, numbers: range, widths: Sequence[int]) -> list[NDArray[np.float64]]:
    """Blocks [episodes, width] in 0..1. Each number owns a fixed stretch of the seed's stream."""
    each, first = sum(widths), min(numbers, default=0)
    stream = np.random.Generator(np.random.PCG64(seed).advance(first * each))
    drawn = stream.random((max(numbers, default=-1) + 1 - first, each))[:: numbers.step]
    return np.split(drawn, np.cumsum(widths)[:-1], axis=1)


def _without_replacement(uniforms: NDArray[np.float64], population: Indices) -> Indices:
    """Distinct numbers below `population` along the last axis, by decoding a Lehmer code.

    The cost does not grow with the population. Picks after it has run out are valid but repeat.
    """
    left = population[..., None] - np.arange(uniforms.shape[-1])
    picks = np.ascontiguousarray((uniforms * left).T, dtype=np.int32)
    for place in reversed(range(len(picks) - 1)):
        later = picks[place + 1 :]
        later += later >= picks[place]
    return picks.T.clip(0, population[..., None] - 1).astype(np.int64)


def _dirichlet_slots(
    uniforms: NDArray[np.float64], concentration: float, spare: Indices, most: int, total: int
) -> Indices:
    """Round Dirichlet shares to `total` slots by Sainte-Laguë's rule, within each class's spare."""
    from scipy.special import gammaincinv

    priority = gammaincinv(concentration, uniforms)[..., None] / (np.arange(most) + 0.5)
    priority[np.arange(most) >= spare[..., None]] = -1
    priority = priority.reshape(-1, spare.shape[1] * most)
    return np.argsort(-priority, axis=1, kind="stable")[:, :total]
