"""Whether two signatures prove the same picture.

Saving or resizing a picture changes all of it a little. Another picture differs by more than that,
or, before a fixed camera, in one tile by far more than in the others.

The constants were fitted on twelve ways of saving and resizing photos, drawings and documents,
against their nearest other images and against scratched copies; benchmarks/likeness.py checks them.
"""

from typing import NamedTuple

import numpy as np

from fewfit.images.signature import ASPECTS, TILES, Aspect, unpack


class _Allowance(NamedTuple):
    """In levels of 255. A pair is a constant and what it gains for each sample to a pixel."""

    whole: tuple[float, float]  # for the picture, as a root mean square
    tile: tuple[float, float]  # for any one tile, however clean the others are
    times_usual: float  # for a tile, as a multiple of the change in the picture's usual tile


_ALLOWED = {
    "sums": _Allowance((0.6, 3), (0.06, 0.8), 5.2),
    "extremes": _Allowance((np.inf, 0), (0.06, 3), 6.7),
    "colour": _Allowance((1, 30), (1.3, 8), 5),
}
_EDGE_SHIFT = 0.04  # of a tile's contrast, for each sample to a pixel, if one file was resized
_UNEXPLAINED, _RESIZED_UNEXPLAINED = 0.13, 0.07  # of the detail, at the scale that agrees best
_MEAN_SHIFT = 1.5  # levels; more beside sharp edges, where JPEG's ringing is clipped
# Fine detail is the first that a copy loses.
_KEY_WEIGHTS = (1, 0.5, 0.25, 0.15, 0.1, 0.05, 0.2)
_BATCH = 512

_GRID = np.arange(TILES**2).reshape(TILES, TILES)
_TURNS = np.array([np.rot90(side, turn).ravel() for side in (_GRID, _GRID.T) for turn in range(4)])
# [tiles, orbits]: the tiles that turning and mirroring take into each other.
_ORBITS = (_TURNS.min(axis=0)[:, None] == np.unique(_TURNS.min(axis=0))).astype(np.float32)


def search_keys(signatures: np.ndarray) -> np.ndarray:
    """float32 [n, 111], which lie close together for copies, however they are turned."""
    orbits, keys = _ORBITS / np.sqrt(_ORBITS.sum(axis=0)), []
    for batch in np.array_split(signatures, len(signatures) // _BATCH + 1):
        _, _, mean, aspects = unpack(batch)
        planes = np.hstack(
            [weight * aspect for weight, aspect in zip(_KEY_WEIGHTS, aspects, strict=True)]
        )
        keys.append(np.hstack([mean, *(planes @ orbits).swapaxes(0, 1)]))
    return np.concatenate(keys)


def distances(signatures: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For [pairs, 2] positions, a distance that is below 1 for the same picture."""
    batches = np.array_split(pairs, len(pairs) // _BATCH + 1)
    return np.concatenate([_distances(*signatures[batch.T]) for batch in batches])


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    one, two = unpack(first), unpack(second)
    side, resized = np.minimum(one.seen_side, two.seen_side), one.side != two.side
    turn = _best_turn(np.hstack(one.aspects[:4]), np.hstack(two.aspects[:4]))[:, None]
    both = [
        np.stack([ours, np.take_along_axis(theirs, turn, axis=2)])
        for ours, theirs in zip(one.aspects, two.aspects, strict=True)
    ]
    contrast, colourfulness = _span(both[4]) + _span(both[5]), _span(both[6]).max(axis=0)
    mean_shift = np.abs(one.mean - two.mean).max(axis=1)
    worst = [mean_shift / (_MEAN_SHIFT + contrast.max(axis=(0, 2)) / side.clip(1))]
    unexplained = []
    for aspect, values in zip(ASPECTS, both, strict=True):
        allowed, fineness = _ALLOWED[aspect.kind], aspect.samples / side.clip(1)
        change, strength = _change(aspect, values, fineness)
        overall = np.sqrt(np.square(change).mean(axis=1))
        whole = allowed.whole[0] + fineness * allowed.whole[1]
        if aspect.kind == "sums":
            whole += resized * fineness * strength  # edges move by up to half a pixel
            unexplained.append(overall / (strength + 0.05))
        # Only where both pictures have detail does the change show what saving does to detail.
        detail = colourfulness if aspect.kind == "colour" else contrast.min(axis=0)
        least = (allowed.tile[0] + fineness * allowed.tile[1])[:, None]
        usual = np.exp(np.average(np.log(change + least / 7), 1, 1 + detail, keepdims=True))
        tile = np.maximum(allowed.times_usual * usual, least)
        tile = tile + (_EDGE_SHIFT * resized * fineness)[:, None] * contrast.max(axis=0)
        worst += [overall / whole, (change / tile).max(axis=1)]
    # Nearly blank pictures differ little whatever they show, so their detail must agree too.
    blurred = resized * np.minimum(ASPECTS[0].samples / side.clip(1), 1)
    worst.append(np.min(unexplained, axis=0) / (_UNEXPLAINED + _RESIZED_UNEXPLAINED * blurred))
    return np.where(side > 0, np.max(worst, axis=0), np.inf)


def _best_turn(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """[pairs, tiles]: which of their tiles lies on each of ours."""
    products = ours.swapaxes(1, 2) @ theirs
    return _TURNS[products[:, _TURNS[0], _TURNS].sum(axis=2).argmax(axis=1)]


def _span(extremes: np.ndarray) -> np.ndarray:
    """[2, pairs, tiles] from planes of highs and lows in turn."""
    return (extremes[:, :, 0::2] - extremes[:, :, 1::2]).max(axis=2)


def _change(
    aspect: Aspect, values: np.ndarray, fineness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[pairs, tiles], after making up for as much blur as resizing gives; the aspect's strength."""
    ours, theirs = np.sqrt(np.square(values).mean(axis=(2, 3))) + 1e-3
    most = np.exp(np.minimum(fineness, 3) ** 2 / 2)
    gain = np.sqrt(ours / theirs).clip(1 / most, most)[:, None, None]
    change = np.abs(values[0] / gain - values[1] * gain)
    by_tile = (
        np.sqrt(np.square(change).mean(axis=1)) if aspect.kind == "sums" else change.max(axis=1)
    )
    return by_tile, np.sqrt(ours * theirs)
