"""The one rule for when two images are alike. There are three kinds.

The same picture is proved by a hash or a signature. Its copies count once, a test copy of a
training image is left out, and two labels are a conflict. Related pictures are only suspected, and
so only share a fold. A declared group stays on one side of every split, and each image counts.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fewfit.evaluation.nearest import nearest_pairs
from fewfit.evaluation.relatives import nearest_relatives, photo_names, related_pairs
from fewfit.evaluation.sameness import distances, search_keys
from fewfit.features.taps import Tap
from fewfit.images.signature import sides
from fewfit.runtime.seen import Seen, group_digest, short_hash

_CANDIDATES = 4  # for each image; a copy is nearly always the very nearest
_CHAINED = 1 / 3  # of all images; suspicion joins no groups into one that is larger

Keys = Sequence[Hashable | None]


class Kinship(NamedTuple):
    """Arrays have one entry for each unlabelled image."""

    copy_of: np.ndarray  # the labelled row that is the same picture, or -1
    groups: np.ndarray  # the labelled group that it is a copy or a relative of, or -1
    pictures: np.ndarray  # the unlabelled images' own `find_pictures`


def find_pictures(hashes: Sequence[str], signatures: np.ndarray) -> np.ndarray:
    """int64 [images], numbered by first appearance. Copies share a number.

    Each copy matches the sharpest file near it. So frames that change little by little do not chain
    into one picture, and a thumbnail does not join two that it cannot tell apart.
    """
    original = _firsts(hashes)
    files = np.unique(original)
    # Many copies crowd each other out of the nearest few, so those that were joined meet again.
    for _ in range(2):
        moved = np.arange(len(hashes))
        sharpest, matched = _sharpest_matches(signatures[files])
        moved[files] = files[sharpest]
        original, files = moved[original], np.unique(files[sharpest[matched]])
    return linked_groups(len(hashes), [original.tolist()])


def _sharpest_matches(signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each file, the one that stands for it; and the files that match any other."""
    pairs = nearest_pairs(search_keys(signatures), _CANDIDATES)
    pairs = pairs[distances(signatures, pairs) < 1]
    rank = np.argsort(np.argsort(-sides(signatures), kind="stable"))
    sharper: dict[int, list[int]] = {}
    for one, two in pairs.tolist():
        first, second = (one, two) if rank[one] < rank[two] else (two, one)
        sharper.setdefault(second, []).append(first)
    sharpest = np.arange(len(signatures))
    for file in sorted(sharper, key=lambda file: rank[file]):
        options = np.unique(sharpest[sharper[file]])
        apart = distances(signatures, np.stack([np.full_like(options, file), options], axis=1))
        if apart.min() < 1:
            sharpest[file] = options[apart.argmin()]
    return sharpest, np.unique(pairs)


def find_groups(
    pictures: np.ndarray,
    declared: Keys,
    names: Sequence[str],
    labels: np.ndarray,
    taps: Sequence[Tap] = (),
    features: np.ndarray | None = None,
) -> np.ndarray:
    """int64 [images]: what shares a fold. Without features, only names tell of relatives."""
    groups = linked_groups(len(pictures), [pictures.tolist(), declared, photo_names(names)])
    if features is None:
        return groups
    rows = once_each(pictures, labels)
    joined = np.full(len(groups), None)
    # Only the networks' own outputs are read, and a copy of all the features may be gigabytes.
    outputs = [tap for tap in taps if tap.layer is None]
    columns = np.repeat([tap.layer is None for tap in taps], [tap.width for tap in taps])
    read = features[np.ix_(rows, np.flatnonzero(columns))]
    joined[rows] = with_relatives(groups[rows], labels[rows], outputs, read)
    return linked_groups(len(groups), [groups.tolist(), joined.tolist()])


def with_relatives(
    groups: np.ndarray, labels: np.ndarray, taps: Sequence[Tap], features: np.ndarray
) -> np.ndarray:
    """The groups of different pictures, joined where their features show relatives."""
    pairs = related_pairs(taps, features, labels)
    suspected = linked_groups(len(groups), [groups.tolist()], pairs)
    # Each pair of boxes joins two whole photos, so a few pairs can chain most of the data.
    is_chained = np.bincount(suspected)[suspected] > _CHAINED * len(groups)
    is_grouped = np.bincount(groups)[groups] > 1
    pairs = pairs[~(is_chained & is_grouped)[pairs].all(axis=1)]
    suspected = linked_groups(len(groups), [groups.tolist()], pairs)
    # Where suspicion would merge a whole class, it is no evidence.
    merged = [label for label in np.unique(labels) if not np.ptp(suspected[labels == label])]
    pairs = pairs[~np.isin(labels[pairs[:, 0]], merged)]
    return linked_groups(len(groups), [groups.tolist()], pairs)


def copies_of(known: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """For each of `signatures`, the row of `known` that is the same picture, or -1."""
    both = np.concatenate([known, signatures])
    pairs = nearest_pairs(search_keys(both), _CANDIDATES, known=len(known))
    apart = distances(both, pairs)
    pairs = pairs[np.argsort(apart, kind="stable")[: (apart < 1).sum()]]
    rows, closest = np.unique(pairs[:, 0], return_index=True)
    found = np.full(len(signatures), -1)
    found[rows - len(known)] = pairs[closest, 1]
    return found


def already_seen(
    seen: Seen, hashes: Sequence[str], signatures: np.ndarray, declared: Sequence[str | None]
) -> tuple[np.ndarray, np.ndarray]:
    """Two masks of test images: copies of training images, and others in their declared groups."""
    copied = copies_of(seen.signatures, signatures) >= 0
    copied |= np.array([short_hash(digest) in seen.hashes for digest in hashes], bool)
    grouped = [group is not None and group_digest(group) in seen.groups for group in declared]
    return copied, np.array(grouped, bool) & ~copied


def related_to_known(
    taps: Sequence[Tap], features: np.ndarray, labels: np.ndarray, known: int
) -> np.ndarray:
    """A mask of the rows from `known` on: those that would share a fold with an earlier one."""
    groups = with_relatives(np.arange(len(labels)), labels, taps, features)
    return np.isin(groups[known:], groups[:known])


def kinship(
    taps: Sequence[Tap],
    labelled: tuple[Sequence[str], np.ndarray, np.ndarray],
    labels: np.ndarray,
    groups: np.ndarray,
    unlabelled: tuple[Sequence[str], np.ndarray, np.ndarray],
) -> Kinship:
    """How unlabelled images are tied to labelled ones. Both are (hashes, signatures, features)."""
    (known_hashes, known, known_features), (hashes, signatures, features) = labelled, unlabelled
    rows = {digest: row for row, digest in enumerate(known_hashes)}
    found = zip(hashes, copies_of(known, signatures), strict=True)
    copy_of = np.array([rows.get(digest, row) for digest, row in found], np.int64)
    tied = np.where(
        copy_of >= 0, copy_of, nearest_relatives(taps, known_features, labels, groups, features)
    )
    return Kinship(
        copy_of, np.where(tied >= 0, groups[tied], -1), find_pictures(hashes, signatures)
    )


def once_each(pictures: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Positions, in order, of the first copy of each picture under each of its labels."""
    return np.unique(_firsts(list(zip(pictures.tolist(), labels.tolist(), strict=True))))


def conflicts(
    pictures: np.ndarray, labels: Sequence[str], paths: Sequence[str]
) -> tuple[dict[str, str], ...]:
    """For each picture whose copies carry different labels, the label of each copy by its path."""
    copies: dict[int, dict[str, str]] = {}
    for picture, label, path in zip(pictures.tolist(), labels, paths, strict=True):
        own = copies.setdefault(picture, {})
        # A table may list one file twice.
        own[path if own.get(path, label) == label else f"{path} (again)"] = label
    return tuple(own for own in copies.values() if len(set(own.values())) > 1)


def linked_groups(
    count: int, columns: Sequence[Keys], pairs: np.ndarray | None = None
) -> np.ndarray:
    """int64 [count], numbered by first appearance. A shared key or a pair links two items."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = [np.stack([np.arange(count), _firsts(keys)], axis=1) for keys in columns]
    ends = np.concatenate(links if pairs is None else [*links, pairs]).T
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def _firsts(keys: Keys) -> np.ndarray:
    """For each key, the position at which it first appears. None is like no other."""
    first: dict[Hashable, int] = {}
    found = [at if key is None else first.setdefault(key, at) for at, key in enumerate(keys)]
    return np.array(found, np.int64)
