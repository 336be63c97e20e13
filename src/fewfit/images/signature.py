"""A small signature of a picture, and how far two signatures are from showing the same one."""

import numpy as np
from PIL import Image

_SIDE, _COLOUR_SIDE = 24, 4
_LUMA_WIDTH = _SIDE**2
SIGNATURE_WIDTH = _LUMA_WIDTH + 2 * _COLOUR_SIDE**2

_YCC = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
_GRID = np.arange(_SIDE, dtype=np.float32) - (_SIDE - 1) / 2
_COSINES = np.cos(np.pi * np.arange(6)[:, None] * (np.arange(_SIDE) + 0.5) / _SIDE).astype("f4")
_INNER = _GRID[2:-2]  # the part that a slight crop leaves
_MIN_CORRELATION, _MIN_DRAWING_CORRELATION = 0.4, 0.98  # before alignment
_PHOTO_MISMATCH, _DRAWING_MISMATCH = 0.4, 0.11
# Coarse to fine: the blur in pixels, and the unexplained variance at which a pair is given up.
_ALIGNMENT_STEPS = ((1.3, 0.25), (0.9, 0.12), (0.7, 0.08), (0.7, 0.08))
_BATCH = 256  # pairs
_MAX_MOTION = 0.2 * _SIDE  # of an edge, by cropping


def signature(pixels: np.ndarray) -> np.ndarray:
    """float32 [SIGNATURE_WIDTH] from uint8 [side, side, 3]: a small luma and a smaller chroma."""
    small = Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, None, 3.0)
    planes = np.asarray(small, np.float32) @ _YCC.T
    block = _SIDE // _COLOUR_SIDE
    chroma = planes[..., 1:].reshape(_COLOUR_SIDE, block, _COLOUR_SIDE, block, 2).mean(axis=(1, 3))
    return np.concatenate([planes[..., 0].ravel(), chroma.ravel()])


def outlines(signatures: np.ndarray) -> np.ndarray:
    """Unit vectors [n, 35] of coarse shape, which no mirroring, turn or brightening changes."""
    luma = signatures[:, :_LUMA_WIDTH].reshape(-1, _SIDE, _SIDE)
    strength = np.abs(_COSINES @ luma @ _COSINES.T)
    rows, columns = np.triu_indices(len(_COSINES), 1)
    upper, lower = strength[:, rows, columns], strength[:, columns, rows]
    diagonal = np.diagonal(strength, axis1=1, axis2=2)[:, 1:]
    outline = np.hstack([np.maximum(upper, lower), np.minimum(upper, lower), diagonal])
    return outline / (np.linalg.norm(outline, axis=1, keepdims=True) + 1)


def distances(signatures: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For [pairs, 2] positions, a distance that is below 1 for copies."""
    apart = np.full(len(pairs), np.inf, np.float32)
    for start in range(0, len(pairs), _BATCH):
        first, second = signatures[pairs[start : start + _BATCH].T]
        apart[start : start + _BATCH] = _batch_distances(first, second)
    return apart


def _batch_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    apart = np.full(len(first), np.inf, np.float32)
    (one, one_chroma), (two, two_chroma) = _planes(first), _planes(second)
    turn, correlation = _best_turn(_standard(one), _standard(two))
    two, two_chroma = _turned(two, turn), _turned(two_chroma, turn)
    likely = (correlation > _MIN_CORRELATION) & _similar_tones(one, two, one_chroma, two_chroma)
    # Two strokes or discs are alike once aligned, so drawings must match closely as they lie.
    drawn = np.zeros(len(first))
    drawn[likely] = np.minimum(_drawn(one[likely]), _drawn(two[likely]))
    likely &= correlation > _MIN_DRAWING_CORRELATION * drawn
    rows, one, two = np.flatnonzero(likely), _standard(one[likely]), _standard(two[likely])
    motion = np.zeros((len(rows), 4), np.float32)
    for blur, max_error in _ALIGNMENT_STEPS:
        step, error = _alignment_step(*_warped(one, two, motion, blur))
        motion = (motion + step).clip(-_MAX_MOTION, _MAX_MOTION)
        close = error < max_error
        rows, one, two, motion = rows[close], one[close], two[close], motion[close]
    mismatch = _mismatch(*_warped(one, two, motion, _ALIGNMENT_STEPS[-1][0]))
    mismatch += drawn[rows] * np.abs(motion).max(axis=1) / 4
    apart[rows] = mismatch / np.interp(drawn[rows], (0, 1), (_PHOTO_MISMATCH, _DRAWING_MISMATCH))
    return apart


def _planes(signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    luma = signatures[:, :_LUMA_WIDTH].reshape(-1, _SIDE, _SIDE)
    return luma, signatures[:, _LUMA_WIDTH:].reshape(-1, _COLOUR_SIDE, _COLOUR_SIDE, 2)


def _power(images: np.ndarray) -> np.ndarray:
    return np.einsum("nij,nij->n", images, images) / (images.shape[1] * images.shape[2])


def _standard(images: np.ndarray) -> np.ndarray:
    centred = images - images.mean(axis=(1, 2), keepdims=True)
    return centred / np.sqrt(_power(centred) + 1e-6)[:, None, None]


def _turns(images: np.ndarray) -> list[np.ndarray]:
    """The eight quarter-turns and mirror images."""
    sides = (images, images.swapaxes(1, 2))
    return [side[:, ::down, ::right] for side in sides for down in (1, -1) for right in (1, -1)]


def _best_turn(one: np.ndarray, two: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    correlations = np.stack([np.einsum("nij,nij->n", one, turned) for turned in _turns(two)])
    return correlations.argmax(axis=0), correlations.max(axis=0) / _LUMA_WIDTH


def _turned(images: np.ndarray, turn: np.ndarray) -> np.ndarray:
    result = np.empty_like(images)
    for number, turned in enumerate(_turns(images)):
        result[turn == number] = turned[turn == number]
    return result


def _similar_tones(
    one: np.ndarray, two: np.ndarray, one_chroma: np.ndarray, two_chroma: np.ndarray
) -> np.ndarray:
    """Whether both have contrast, and colour and brightness as close as an edit leaves them."""
    contrasts = np.sort([one.std(axis=(1, 2)), two.std(axis=(1, 2))], axis=0)
    brightness = np.abs(one.mean(axis=(1, 2)) - two.mean(axis=(1, 2)))
    shift, *chromas = (
        np.sqrt(np.square(chroma).mean(axis=(1, 2, 3)))
        for chroma in (one_chroma - two_chroma, one_chroma, two_chroma)
    )
    same_colour = shift < 2 + 0.4 * np.maximum(*chromas)
    return (contrasts[0] > np.maximum(1, contrasts[1] / 2)) & (brightness < 70) & same_colour


def _warped(
    one: np.ndarray, two: np.ndarray, motion: np.ndarray, blur: float
) -> tuple[np.ndarray, np.ndarray]:
    """The inner parts, each moved half-way. `motion` is a shift and a stretch for each axis."""
    shift, stretch = motion[:, 0::2, None], motion[:, 1::2, None]
    move = (shift + stretch * _INNER / _GRID[-1]) / 2  # [pairs, axis, position]
    results = []
    for image, positions in ((one, _INNER - move), (two, _INNER + move)):
        offsets = (positions[..., None] - _GRID) / np.float32(blur)
        weights = np.exp(-np.minimum(offsets * offsets, 40) / 2)
        weights /= (weights @ np.ones(_SIDE, np.float32))[..., None]
        results.append(_standard(weights[:, 0] @ image @ weights[:, 1].swapaxes(1, 2)))
    return results[0], results[1]


def _alignment_step(one: np.ndarray, two: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A Lucas-Kanade step in the motion, and the share of variance that it leaves unexplained."""
    mean, ramp = (one + two) / 2, _INNER / _GRID[-1]
    down, right = np.gradient(mean, axis=(1, 2))
    effects = [down, down * ramp[:, None], right, right * ramp, *_tone_curve(mean)]
    step, residual = _regress(effects, one - two)
    return step[:, :4], _power(residual)


def _tone_curve(image: np.ndarray) -> list[np.ndarray]:
    """Terms that absorb a change of gamma, or highlights that clip."""
    return [np.ones_like(image), image, image * image]


def _regress(effects: list[np.ndarray], target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    terms = np.stack(effects, axis=1).reshape(len(target), len(effects), len(_INNER) ** 2)
    gram = terms @ terms.swapaxes(1, 2) + np.eye(len(effects), dtype=np.float32) / 20
    weights = np.linalg.solve(gram, terms @ target.reshape(len(target), terms.shape[2], 1))
    return weights[..., 0], target - (weights.swapaxes(1, 2) @ terms).reshape(target.shape)


def _detail(images: np.ndarray) -> np.ndarray:
    around = images[:, :-2, 1:-1] + images[:, 2:, 1:-1] + images[:, 1:-1, :-2] + images[:, 1:-1, 2:]
    return images[:, 1:-1, 1:-1] - around / 4


def _mismatch(one: np.ndarray, two: np.ndarray) -> np.ndarray:
    """The fine detail in which aligned images differ, as a share of the detail that they have."""
    mean = (one + two) / 2
    residual = _regress(_tone_curve(mean), one - two)[1]
    return np.sqrt(_power(_detail(residual)) / (_power(_detail(mean)) + 1e-9))


def _drawn(images: np.ndarray) -> np.ndarray:
    """0 for a photo, rising to 1 where nearly all is the darkest or the lightest tone."""
    tones = np.sort(images.reshape(-1, _LUMA_WIDTH), axis=1)
    low, high = tones[:, [_SIDE // 2]], tones[:, [-_SIDE // 2]]  # not the peaks of noise
    extreme = np.minimum(tones - low, high - tones) <= 0.07 * (high - low)
    return np.interp(extreme.mean(axis=1), (0.62, 0.75), (0, 1))
