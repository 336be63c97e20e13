"""Pictures that are probably made from one photo: crops, augmentations, frames of one moment."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from fewfit.evaluation.nearest import nearest_pairs
from fewfit.features.taps import Tap

_CLOSE = 0.35
_NEIGHBOURS = 8
_MOST_SAMPLED, _CHUNK = 256, 2048
_ROBOFLOW = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]{8,}")


def photo_names(names: Sequence[str]) -> list[str | None]:
    """For each file that is named as an augmentation, the photo that it was made from."""
    paths = [PurePath(name) for name in names]
    return [
        (match := _ROBOFLOW.fullmatch(path.stem)) and f"{path.parent}/{match[1]}" for path in paths
    ]


def related_pairs(taps: Sequence[Tap], features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[pairs, 2] positions of class-mates that are far closer than class-mates are."""
    rows = _directions(taps, features, features)
    found = [np.zeros((0, 2), np.int64)]
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        pairs = members[nearest_pairs(rows[members], _NEIGHBOURS)]
        found.append(pairs[_gaps(rows, pairs) < _CLOSE * _usual_gap(rows[members])])
    return np.concatenate(found)


def nearest_relatives(
    taps: Sequence[Tap], features: np.ndarray, labels: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """For each row of `others`, the labelled row that it is a relative of, or -1."""
    rows = np.concatenate([_directions(taps, each, features) for each in (features, others)])
    usual = {label: _usual_gap(rows[: len(labels)][labels == label]) for label in np.unique(labels)}
    pairs = nearest_pairs(rows, 1, known=len(labels))
    pairs = pairs[_gaps(rows, pairs) < [_CLOSE * usual[label] for label in labels[pairs[:, 1]]]]
    found = np.full(len(others), -1)
    found[pairs[:, 0] - len(labels)] = pairs[:, 1]
    return found


def _directions(taps: Sequence[Tap], features: np.ndarray, like: np.ndarray) -> np.ndarray:
    ends = np.cumsum([tap.width for tap in taps])
    parts = [
        slice(end - tap.width, end)
        for tap, end in zip(taps, ends, strict=True)
        if tap.layer is None
    ]
    centre = like[:: -(-len(like) // _CHUNK)].mean(axis=0, dtype=np.float32)
    rows = [features[:, part] - centre[part] for part in parts]
    return np.hstack([row / (np.linalg.norm(row, axis=1, keepdims=True) + 1e-9) for row in rows])


def _gaps(rows: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    chunks = np.array_split(pairs, len(pairs) // _CHUNK + 1)
    return np.concatenate(
        [np.square(rows[a] - rows[b]).sum(axis=1) for a, b in map(np.transpose, chunks)]
    )


def _usual_gap(rows: np.ndarray) -> float:
    rows = rows[:: -(-len(rows) // _MOST_SAMPLED)]
    products = rows @ rows.T
    gaps = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    return float(np.median(gaps[np.triu_indices(len(rows), 1)])) if len(rows) > 1 else 0.0
