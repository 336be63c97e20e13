"""Pictures that are probably made from one photo: crops, augmentations, frames of one moment.

They form a cluster that stands apart from the rest of their class. Parts before a fixed camera are
close too, but shade into each other, and so form none. The constants come from draws of eight tasks
with and without crops and augmentations, as in benchmarks/likeness.py.
"""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from fewfit.evaluation.nearest import nearest_pairs, neighbourhoods, squared_gaps
from fewfit.features.taps import Tap

# A cluster's squared gap to its next class-mates, over that between its own members.
_CERTAIN, _CLEAR, _LIKELY, _SLIGHT = 5, 2, 1.4, 1.15
# A cluster of many may be a kind within the class, and most of a class may just have a stray.
_FEW, _SIZE_POWER, _MAJORITY = 4, 0.35, 0.6
# Shares of the images in clusters, above which the whole set was augmented.
_IN_CLUSTERS, _ALSO_IN_THREES = 0.8, 0.5
_CHUNK = 2048
_ROBOFLOW = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]{8,}")


class _Tree(NamedTuple):
    """Some class-mates' clusters: first each image alone, last all of them."""

    members: np.ndarray
    parents: np.ndarray  # of each cluster
    sizes: np.ndarray
    apart: np.ndarray


def photo_names(names: Sequence[str]) -> list[str | None]:
    """For each file that is named as an augmentation, the photo that it was made from."""
    matches = [(path.parent, _ROBOFLOW.fullmatch(path.stem)) for path in map(PurePath, names)]
    return [f"{folder}/{match[1]}" if match else None for folder, match in matches]


def related_pairs(taps: Sequence[Tap], features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[pairs, 2] positions, which link the images of each cluster."""
    rows = _directions(taps, features, features)
    trees = [
        _tree(rows, members)
        for label in np.unique(labels)
        for members in neighbourhoods(rows, np.flatnonzero(labels == label))
        if len(members) > 2
    ]
    if not trees:
        return np.zeros((0, 2), np.int64)
    versions, pairs = _versions_of_a_photo(trees), []
    for tree in trees:
        # Where every photo has several versions, an image's nearest few need no further evidence.
        chosen = (tree.apart > (_CLEAR if versions else _CERTAIN)) | (tree.sizes <= versions)
        clusters = _largest(tree, chosen & (tree.apart > 1))
        _, firsts, cluster = np.unique(clusters, return_index=True, return_inverse=True)
        pairs.append(np.stack([tree.members, tree.members[firsts[cluster]]], axis=1))
    return np.concatenate(pairs)


def nearest_relatives(
    taps: Sequence[Tap],
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    others: np.ndarray,
) -> np.ndarray:
    """For each of `others`, the labelled row that it is a relative of, or -1.

    A relative is much nearer to the row than the row's class-mates of other groups are.
    """
    rows = np.concatenate([_directions(taps, each, features) for each in (features, others)])
    asking, nearest = nearest_pairs(rows, 1, known=len(labels)).T
    found = np.full(len(others), -1)
    for row in np.unique(nearest):
        mates = np.flatnonzero((labels == labels[row]) & (groups != groups[row]))[:_CHUNK]
        if len(mates):
            own = asking[nearest == row]
            to_mates, to_own = (squared_gaps(rows[[row]], rows[each])[0] for each in (mates, own))
            found[own[_CLEAR * to_own < np.quantile(to_mates, 0.25)] - len(labels)] = row
    return found


def _directions(taps: Sequence[Tap], features: np.ndarray, like: np.ndarray) -> np.ndarray:
    """The networks' own outputs, centred as `like` are. Inner layers told relatives no better."""
    centre = like[:: -(-len(like) // _CHUNK)].mean(axis=0, dtype=np.float32)
    outputs, start = [], 0
    for tap in taps:
        part, start = slice(start, start + tap.width), start + tap.width
        if tap.layer is None:
            output = features[:, part] - centre[part]
            outputs.append(output / (np.linalg.norm(output, axis=1, keepdims=True) + 1e-9))
    return np.hstack(outputs)


def _tree(rows: np.ndarray, members: np.ndarray) -> _Tree:
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    count, gaps = len(members), squared_gaps(rows[members], rows[members])
    merges = linkage(squareform(gaps.clip(0), checks=False), "average")
    parents = np.full(2 * count - 1, 2 * count - 2)
    parents[merges[:, :2].astype(int)] = count + np.arange(count - 1)[:, None]
    heights = np.concatenate([np.zeros(count), merges[:, 2]])
    sizes = np.concatenate([np.ones(count), merges[:, 3]])
    cost = np.maximum(sizes / _FEW, 1) ** _SIZE_POWER
    # A stretch of a continuum is far from the rest on average, but touches it at its ends.
    outside = np.where(sizes > _FEW, _nearest_outside(gaps, merges), heights[parents])
    outside[sizes >= _MAJORITY * count] = 0
    return _Tree(members, parents, sizes, outside / (cost * heights + 1e-6))


def _nearest_outside(gaps: np.ndarray, merges: np.ndarray) -> np.ndarray:
    """For each cluster, the least gap between a member and any other image."""
    np.fill_diagonal(gaps, np.nan)  # which marks a cluster's own members as it grows
    rows, least = list(gaps), np.zeros(2 * len(gaps) - 1)
    for one, two in merges[:-1, :2].astype(int):
        rows.append(np.minimum(rows[one], rows[two]))
        least[len(rows) - 1] = np.fmin.reduce(rows[-1])
    return least


def _largest(tree: _Tree, chosen: np.ndarray) -> np.ndarray:
    """For each member, the largest chosen cluster that holds it, or else its own."""
    largest = np.arange(len(chosen))
    for cluster in reversed(range(len(chosen) - 1)):
        if chosen[above := largest[tree.parents[cluster]]]:
            largest[cluster] = above
    return largest[: len(tree.members)]


def _versions_of_a_photo(trees: list[_Tree]) -> int:
    """How many a photo seems to have if the whole set was augmented, or else 0."""
    likely = np.concatenate([tree.sizes[_largest(tree, tree.apart > _LIKELY)] for tree in trees])
    # Three is what tools make by default, and threes show where single clusters are faint.
    threes = sum(3 * ((tree.sizes == 3) & (tree.apart > _SLIGHT)).sum() for tree in trees)
    share = (likely > 1).mean()
    if share > _IN_CLUSTERS or (share + threes / len(likely)) / 2 > _ALSO_IN_THREES:
        return max(3, int(np.median(likely)))
    return 0
