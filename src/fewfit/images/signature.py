"""A picture's signature: enough to prove another file the same picture, with none of its pixels.

The picture is cut into tiles, and its detail into four scales. For each tile the signature keeps a
few sums of the detail with random signs, and its extremes, so that a scratch changes it. The signs
are as symmetric as a square, so mirroring or turning the picture only moves the tiles.
Solving for the picture gives a blur of about a dozen pixels across.

Models and exports store signatures: what `signature` computes is part of their formats.
"""

import hashlib
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from fewfit.images.arrays import channels_last
from fewfit.images.boxes import Box
from fewfit.images.pixels import stored_size
from fewfit.images.sources import Source, fetched, open_binary, reading

TILES = 6  # along a side


class Aspect(NamedTuple):
    """Values of one kind, with so many `planes` of tiles, read on a grid of `samples` a side."""

    kind: Literal["sums", "extremes", "colour"]
    samples: int
    planes: int


ASPECTS = (
    *(Aspect("sums", 12, 2), Aspect("sums", 36, 3), Aspect("sums", 72, 3), Aspect("sums", 144, 2)),
    *(Aspect("extremes", 72, 2), Aspect("extremes", 144, 2), Aspect("colour", 36, 4)),
)
_PYRAMID = (144, 72, 36, 12, 6)
_HEAD = 5
SIGNATURE_WIDTH = _HEAD + sum(aspect.planes for aspect in ASPECTS) * TILES**2
_BLUR = 0.6  # in samples: the least that keeps a grid from aliasing
_YCC = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)


class Unpacked(NamedTuple):
    """Signatures as float32. A row of zeros stands for a picture that has none."""

    side: np.ndarray  # [n]: the file's shorter side in pixels
    seen_side: np.ndarray  # [n]: no more than decoding leaves any trace of
    mean: np.ndarray  # [n, 3]: luma and chroma
    aspects: list[np.ndarray]  # [n, planes, tiles] for each of ASPECTS


def signature(source: Source, pixels: np.ndarray) -> np.ndarray:
    """float16 [SIGNATURE_WIDTH] of a source that was decoded to uint8 [size, size, 3]."""
    size = len(pixels)
    luma, *chromas = (_YCC @ pixels.reshape(-1, 3).T.astype(np.float32)).reshape(3, size, size)
    image, details = _resampled(luma, _PYRAMID[0]), {}
    for samples, fewer in pairwise(_PYRAMID):
        coarser = _resampled(image, fewer)
        details[samples], image = _by_tile(image - _resampled(coarser, samples)), coarser
    side = min(_shorter_side(source), 60_000)  # float16 ends at 65,504
    values = [np.array([side, min(side, 2 * size), *(each.mean() for each in (luma, *chromas))])]
    for kind, samples, planes in ASPECTS:
        if kind == "sums":
            values += list(np.einsum("pts,ts->pt", _signs(samples, planes), details[samples]))
        elif kind == "extremes":
            values += _extremes(details[samples])
        else:
            for chroma in chromas:
                values += _extremes(_by_tile(_resampled(chroma, samples)))
    return np.concatenate(values).astype(np.float16)


def sides(signatures: np.ndarray) -> np.ndarray:
    """Each file's shorter side in pixels."""
    return signatures[:, 0].astype(np.float32)


def unpack(signatures: np.ndarray) -> Unpacked:
    values = signatures.astype(np.float32)
    ends = np.cumsum([aspect.planes for aspect in ASPECTS])
    planes = values[:, _HEAD:].reshape(len(values), ends[-1], TILES**2)
    return Unpacked(values[:, 0], values[:, 1], values[:, 2:_HEAD], np.split(planes, ends[:-1], 1))


def _shorter_side(source: Source) -> int:
    if isinstance(source, Box):
        return min(source.width, source.height)
    source = fetched(source)
    if isinstance(source, np.ndarray):
        return min(channels_last(source).shape[:2])
    if isinstance(source, Image.Image):
        return min(source.size)
    with reading(), open_binary(source) as file:
        return min(stored_size(file))


def _resampled(plane: np.ndarray, side: int) -> np.ndarray:
    weights = _gaussian(len(plane), side)
    return weights @ plane @ weights.T


@cache
def _gaussian(before: int, after: int) -> np.ndarray:
    """[after, before] weights that resample a row."""
    centres = [(np.arange(count) + 0.5) / count for count in (after, before)]
    offsets = np.subtract.outer(*centres) * min(before, after) / _BLUR
    weights = np.exp(-(offsets**2) / 2) * (np.abs(offsets) < 5)  # denormal numbers are slow
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _by_tile(planes: np.ndarray) -> np.ndarray:
    """[..., side, side] to [..., tiles, samples]"""
    *outer, side, _ = planes.shape
    tiled = planes.reshape(*outer, TILES, side // TILES, TILES, side // TILES)
    return tiled.swapaxes(-3, -2).reshape(*outer, TILES**2, -1)


def _extremes(tiles: np.ndarray) -> list[np.ndarray]:
    return [tiles.max(axis=1), tiles.min(axis=1)]


@cache
def _signs(side: int, count: int) -> np.ndarray:
    """[count, tiles, samples], scaled so that a sum is about its tile's root mean square.

    They come from a hash, since NumPy's generators may change their draws.
    """
    drawn = np.frombuffer(hashlib.shake_128(str(side).encode()).digest(count * side**2), np.uint8)
    signs = np.where(drawn & 1, np.float32(1), np.float32(-1)).reshape(count, side, side)
    from_edge = np.minimum(np.arange(side), np.arange(side)[::-1])
    rows, columns = np.minimum.outer(from_edge, from_edge), np.maximum.outer(from_edge, from_edge)
    return _by_tile(signs[:, rows, columns]) * np.float32(TILES / side)
