"""Which unlabelled images would teach the model the most, and which are alike."""

import numpy as np

from fewfit.sorting.pool import Features

SCREEN = 12  # images that the page asks about at a time
AT_RANDOM = 3  # of those, to measure the accuracy
_MOST_CANDIDATES, _MOST_LABELLED, _MOST_GROUPED = 600, 1000, 2000


def suggest(
    features: Features,
    probabilities: np.ndarray | None,
    candidates: np.ndarray,
    labelled: np.ndarray,
    count: int,
) -> list[int]:
    """Of the rows `candidates`, the most useful first.

    Each pick is the image that resembles the most doubt not yet covered by a labelled image or an
    earlier pick. So a doubtful cluster gives one image, and a lone oddity comes late.
    """
    if len(seen := candidates[np.isin(candidates, features.large_rows)]) >= 4 * SCREEN:
        candidates = seen  # their doubt is not just the small network's
    doubt = np.ones(len(candidates), np.float32)
    if probabilities is not None:
        best = np.sort(probabilities[candidates], axis=1)
        doubt = np.sqrt((1 - best[:, -1] + best[:, -2]).clip(0))
    order = np.argsort(-doubt, kind="stable")[:_MOST_CANDIDATES]
    candidates, doubt = candidates[order], doubt[order]
    rows = best_rows(features, np.concatenate([candidates, labelled[-_MOST_LABELLED:]]))
    cosines, known = np.split(rows[: len(candidates)] @ rows.T, [len(candidates)], axis=1)
    covered = known.max(axis=1, initial=0)
    picks: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = (cosines - covered).clip(0) @ doubt
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, cosines[picks[-1]])
    return candidates[picks].tolist()


def groups(features: Features, candidates: np.ndarray, count: int) -> list[np.ndarray]:
    """Rows of images that are alike: the largest group first, and each from its middle out."""
    from scipy.cluster.hierarchy import fcluster, linkage

    candidates = candidates[:_MOST_GROUPED]
    if len(candidates) < 2:
        return [candidates] if len(candidates) else []
    rows = best_rows(features, candidates)
    distances = np.sqrt((2 - 2 * rows @ rows.T).clip(0))[np.triu_indices(len(rows), 1)]
    numbers = fcluster(linkage(distances, "ward"), count, "maxclust")
    members = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
    ordered = [each[np.argsort(-rows[each] @ rows[each].sum(axis=0))] for each in members]
    return [candidates[each] for each in sorted(ordered, key=len, reverse=True)]


def best_rows(features: Features, rows: np.ndarray) -> np.ndarray:
    """The large networks' features, if they have seen all these images."""
    places = np.full(len(features), -1)
    places[features.large_rows] = np.arange(len(features.large_rows))
    is_seen = len(rows) and places[rows].min() >= 0
    return features.large[places[rows]] if is_seen else features.small[rows]
