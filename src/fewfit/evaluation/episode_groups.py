"""Keeping copies and groups from standing on both sides of an episode."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewfit.datasets.split import Split
from fewfit.errors import InputError
from fewfit.evaluation.episodes import Episodes, Indices
from fewfit.evaluation.likeness import find_groups, find_pictures, once_each
from fewfit.features.reading import read_all
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import source_name
from fewfit.progress import log

# Draws of one episode's support before its classes are taken to have too few groups.
_TRIES = 50


def without_copies(split: Split) -> tuple[Split, Indices | None]:
    """The split with each picture once, and each image's group if any two share one.

    No encoder has a say, so that all meet the same episodes. A benchmark stays as published.
    """
    if split.benchmark != "folder":
        return split, None
    plain = Preprocessing().with_scale(split.preprocessing.scale)
    signed = list(read_all([], plain, split.sources, "Looking for copies", signed=True))
    signatures = np.array([image.signature for image in signed])
    pictures = find_pictures([image.hash for image in signed], signatures)
    names = [source_name(source) for source in split.sources]
    kept = once_each(pictures, split.labels)
    groups = find_groups(pictures, split.images.groups, names, split.labels)[kept]
    if len(kept) < len(split):
        log.info("%d images are copies of others, and count once.", len(split) - len(kept))
        split = replace(split, images=split.images.subset(kept))
    return split, groups if len(np.unique(groups)) < len(groups) else None


def keep_apart(
    episodes: Episodes,
    labels: Indices,
    groups: Indices,
    names: Sequence[str],
    seeds: Sequence[int],
    options: str = "--query or --shot",
) -> Episodes:
    """Draw again the images of each episode in which a query shares a group with the support.

    `seeds` is the seed and the first episode's number. Classes and query labels stay as they are.
    """
    support, query = episodes.support.copy(), episodes.query.copy()
    members = [np.flatnonzero(labels == label) for label in range(len(names))]
    mixed = (groups[query][:, :, None] == groups[support][:, None]).any((1, 2))
    for number in np.flatnonzero(mixed).tolist():
        random = np.random.default_rng([seeds[0], seeds[1] + number])
        own, answers = [members[c] for c in episodes.classes[number]], episodes.query_labels[number]
        needed, shot = np.bincount(answers, minlength=len(own)), support.shape[1] // len(own)
        for _ in range(_TRIES):
            taken = np.zeros(groups.max() + 1, bool)
            taken[groups[support[number]]] = True
            free = [rows[~taken[groups[rows]]] for rows in own]
            short = [label for label, rows in enumerate(free) if len(rows) < needed[label]]
            if not short:
                break
            support[number] = _from_few_groups(own, groups, shot, random)
        else:
            raise InputError(
                f"{names[episodes.classes[number, short[0]]]} has too few images outside the "
                f"groups of an episode's support to give {needed[short[0]]} queries. Lower "
                f"{options}, or add images of other groups."
            )
        for label, rows in enumerate(free):
            query[number, answers == label] = random.permutation(rows)[: needed[label]]
    return replace(episodes, support=support, query=query)


def _from_few_groups(
    classes: Sequence[Indices], groups: Indices, shot: int, random: np.random.Generator
) -> Indices:
    """A support that takes groups in one random order, and so leaves most to the queries."""
    rank = random.permutation(groups.max() + 1)
    orders = (np.lexsort([random.random(len(rows)), rank[groups[rows]]]) for rows in classes)
    return np.concatenate([rows[order[:shot]] for rows, order in zip(classes, orders, strict=True)])
