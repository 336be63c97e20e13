"""A picture's signature, and how far two signatures are from proving it the same picture.

The picture is cut into tiles. Of each tile's detail, at four scales, the signature keeps a few sums
with random signs. They do not show the picture, yet a scratch in any tile changes them. The signs
are as symmetric as a square, so mirroring or turning the picture only moves the tiles.

Models and exports store signatures: what `signature` computes is part of their formats.
"""

import hashlib
from functools import cache

import numpy as np
from PIL import Image

from fewfit.images.arrays import channels_last
from fewfit.images.boxes import Box
from fewfit.images.formats import open_header
from fewfit.images.sources import Source, fetched, open_binary, reading

_TILES = 6  # along a side
_SCALES, _SUMS = (18, 36, 72, 144), 3  # samples along a side; sums for a tile at a scale
_BLUR = 0.6  # in samples: the least that keeps a grid from aliasing
_YCC = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
# The planes of tiles: the sums of luma, one of each chroma, and last the tile's contrast.
_PLANE_SCALES = np.array([*np.repeat(_SCALES, _SUMS), _SCALES[0], _SCALES[0]], np.float32)
_HEAD = 4  # before the planes: the shorter side in pixels, and the mean colour
SIGNATURE_WIDTH = _HEAD + (len(_PLANE_SCALES) + 1) * _TILES**2
_LARGEST_SIDE = 2048

_GRID = np.arange(_TILES**2).reshape(_TILES, _TILES)
_TURNS = np.array([np.rot90(side, turn).ravel() for side in (_GRID, _GRID.T) for turn in range(4)])
_ORBITS = (_TURNS.min(axis=0)[:, None] == np.unique(_TURNS.min(axis=0))).astype(np.float32)
_BATCH = 512  # pairs


def signature(source: Source, pixels: np.ndarray) -> np.ndarray:
    """float16 [SIGNATURE_WIDTH] of a source that was decoded to uint8 [size, size, 3]."""
    size, coarsest, finest = len(pixels), _SCALES[0], _SCALES[-1]
    luma, *chromas = (_YCC @ pixels.reshape(-1, 3).T.astype(np.float32)).reshape(3, size, size)
    image, planes = _resampled(luma, finest), []
    details: list[np.ndarray] = []
    for scale in reversed(_SCALES):
        coarser = _resampled(image, scale // 2)
        details.insert(0, image - _resampled(coarser, scale))
        image = coarser
    for detail in details:
        planes += list(_tile_sums(detail, _SUMS))
    for chroma in chromas:
        planes += list(_tile_sums(_resampled(chroma, coarsest), 1))
    planes.append(np.sqrt(sum(_by_tile(np.square(detail)).mean(axis=-1) for detail in details)))
    side = min(_shorter_side(source), _LARGEST_SIDE, 2 * size)
    head = [side, luma.mean(), *(chroma.mean() for chroma in chromas)]
    return np.concatenate([head, *planes]).astype(np.float16)


def sides(signatures: np.ndarray) -> np.ndarray:
    """How many pixels across each picture was seen at; 0 for a blank row, which matches nothing."""
    return signatures[:, 0].astype(np.float32)


def search_keys(signatures: np.ndarray) -> np.ndarray:
    """float32 [n, 87], which lie close together for copies, however they are turned."""
    keys = [np.zeros((0, _HEAD - 1 + len(_PLANE_SCALES) * _ORBITS.shape[1]), np.float32)]
    for start in range(0, len(signatures), _BATCH):
        colour, sums, _ = _parts(signatures[start : start + _BATCH])
        by_orbit = sums @ (_ORBITS / np.sqrt(_ORBITS.sum(axis=0)))
        keys.append(np.hstack([colour, by_orbit.reshape(len(sums), -1)]))
    return np.concatenate(keys)


def distances(signatures: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For [pairs, 2] positions, a distance that is below 1 for the same picture."""
    apart = np.empty(len(pairs), np.float32)
    for start in range(0, len(pairs), _BATCH):
        apart[start : start + _BATCH] = _distances(*signatures[pairs[start : start + _BATCH].T])
    return apart


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    (colour, sums, contrast), (other_colour, other_sums, other_contrast) = map(
        _parts, (first, second)
    )
    products = sums.swapaxes(1, 2) @ other_sums  # [pairs, tile, other tile]
    turn = _TURNS[products[:, _TURNS[0], _TURNS].sum(axis=2).argmax(axis=1)]
    change = sums - np.take_along_axis(other_sums, turn[:, None], axis=2)
    contrast = np.maximum(contrast, np.take_along_axis(other_contrast, turn, axis=1))
    side = np.minimum(sides(first), sides(second))
    fineness = (_PLANE_SCALES / side[:, None].clip(1))[..., None]
    allowed = 0.3 + fineness * (4 + 0.5 * contrast[:, None])
    worst = (np.abs(change) / allowed).max(axis=(1, 2))
    return np.where(side > 0, np.maximum(worst, np.abs(colour - other_colour).max(axis=1) / 3), 9)


def _parts(signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean colour [n, 3], the sums [n, planes, tiles] and the contrast [n, tiles]."""
    values = signatures.astype(np.float32)
    planes = values[:, _HEAD:].reshape(len(values), -1, _TILES**2)
    return values[:, 1:_HEAD], planes[:, :-1], planes[:, -1]


def _shorter_side(source: Source) -> int:
    if isinstance(source, Box):
        return min(source.width, source.height)
    source = fetched(source)
    if isinstance(source, np.ndarray):
        return min(channels_last(source).shape[:2])
    if isinstance(source, Image.Image):
        return min(source.size)
    with reading(), open_binary(source) as file:
        return min(open_header(file).size)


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
    tiled = planes.reshape(*outer, _TILES, side // _TILES, _TILES, side // _TILES)
    return tiled.swapaxes(-3, -2).reshape(*outer, _TILES**2, -1)


def _tile_sums(plane: np.ndarray, count: int) -> np.ndarray:
    """[count, tiles], each about as large as the root mean square of its tile."""
    return np.einsum("cts,ts->ct", _signs(len(plane), count), _by_tile(plane))


@cache
def _signs(side: int, count: int) -> np.ndarray:
    """[count, tiles, samples]. From a hash, since NumPy's generators may change their draws."""
    drawn = np.frombuffer(hashlib.shake_128(str(side).encode()).digest(count * side**2), np.uint8)
    signs = np.where(drawn & 1, np.float32(1), np.float32(-1)).reshape(count, side, side)
    from_edge = np.minimum(np.arange(side), np.arange(side)[::-1])
    rows, columns = np.minimum.outer(from_edge, from_edge), np.maximum.outer(from_edge, from_edge)
    return _by_tile(signs[:, rows, columns]) * np.float32(_TILES / side)
