"""What each place of an image adds to a score that is linear in its features, without gradients.

An inner tap is a sum over places, so it splits exactly. The network's output is a small function,
the tail, of such a sum: the last mean, or the last attention of the token that is read. The tail's
slope along each place's share is measured by running it. Under a mean this is HiResCAM. Under
attention it follows the values, and holds the attention's weights fixed.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import onnx
from PIL import Image

from fewfit.features.dissecting import Dissection, dissect
from fewfit.features.encoder import GRAPH_FILE, Encoder
from fewfit.runtime.session import INPUT, Graph

SIDE = 16  # places of a map
SMALLEST_SIDE = 4  # a coarser grid says little about where; Conv-4 ends at 1 × 1 on a character
# In lengths of the sum. From 0.03 to 1, this agreed best with autograd on four networks.
_STEP = 0.03


class Reading(NamedTuple):
    """One image's pass through a network."""

    features: np.ndarray
    # From a direction to [SIDE, SIDE] with mean 0: what each place adds to `direction @ features`.
    evidence: Callable[[np.ndarray], np.ndarray]


class Mapper(Protocol):
    def read(self, pixels: np.ndarray) -> Reading:
        """Of uint8 [size, size, 3]. Safe on threads."""


class GraphMapper:
    """An encoder's graph, opened so that it also gives what it pools."""

    def __init__(self, encoder: Encoder, dissection: Dissection) -> None:
        self.taps, self.dissection = encoder.record.taps, dissection
        models = dissection.body, dissection.tail
        weights = encoder.weights() if any(map(_stored, models)) else {}
        self._body, self.tail = (_opened(each, weights, encoder.name) for each in models)

    @classmethod
    def of(cls, encoder: Encoder) -> "GraphMapper | None":
        """None unless, tried on noise, the parts found give the graph's own output."""
        if GRAPH_FILE not in encoder.files:
            return None
        model = onnx.load_from_string(encoder.files[GRAPH_FILE])
        size = encoder.size
        pixels = np.random.default_rng(0).integers(0, 256, (size, size, 3), np.uint8)
        try:
            dissection = dissect(model, encoder.record.taps)
            mapper = dissection and cls(encoder, dissection)
            return mapper if mapper and mapper._run(pixels).is_faithful() else None
        except Exception:  # ONNX Runtime's errors have no other base class
            return None

    def read(self, pixels: np.ndarray) -> Reading:
        found = self._run(pixels)
        return Reading(found.features, found.evidence)

    def _run(self, pixels: np.ndarray) -> "_Activations":
        features, *others = self._body.run(pixels)
        return _Activations(self, features, dict(zip(self.dissection.tensors, others, strict=True)))


@dataclass(frozen=True, eq=False)
class _Activations:
    mapper: GraphMapper
    features: np.ndarray
    tensors: dict[str, np.ndarray]

    def evidence(self, direction: np.ndarray) -> np.ndarray:
        taps, maps = self.mapper.taps, self.mapper.dissection.maps
        own, *weights = np.split(direction, np.cumsum([tap.width for tap in taps[:-1]]))
        grids = [self._output_evidence(own)]
        for tap, name, weight in zip(taps[1:], maps, weights, strict=True):
            grids.append(_tap_evidence(tap.pooling, self.tensors[name], weight))
        return spread_out(grids)

    def is_faithful(self) -> bool:
        """Whether the places add up to what is mixed, and the tail makes the output of that."""
        weights, values = self._mixing()
        mixed, output = self._mixed(), self.features[: self.mapper.taps[0].width]
        again = self._through_tail(np.stack([mixed, mixed]))[1]
        pairs = (np.einsum("ph,phd->hd", weights, values).ravel(), mixed), (again, output)
        # An int8 product may round otherwise in another batch.
        is_close = all(np.linalg.norm(a - b) <= 0.1 * np.linalg.norm(b) for a, b in pairs)
        return is_close and len(values) >= SMALLEST_SIDE**2

    def _output_evidence(self, direction: np.ndarray) -> np.ndarray:
        weights, values = self._mixing()
        side = math.isqrt(len(values))
        weights, values = weights[-side * side :], values[-side * side :]  # less class tokens
        shares = (weights[..., None] * (values - values.mean(0))).reshape(side * side, -1)
        mixed = self._mixed()
        steps = _STEP * np.linalg.norm(mixed) / (np.linalg.norm(shares, axis=1) + 1e-12)
        scores = self._through_tail(np.vstack([mixed, mixed + steps[:, None] * shares])) @ direction
        return ((scores[1:] - scores[0]) / (steps + 1e-30)).reshape(side, side)

    def _mixing(self) -> tuple[np.ndarray, np.ndarray]:
        """Weights [places, heads] and values [places, heads, width] for the token that is read."""
        dissection = self.mapper.dissection
        given = [self.tensors[name] for name in dissection.mixed_from]
        if len(given) == 2:
            return given[0][:, 0].T, given[1].swapaxes(0, 1)
        if len(given) == 3:
            queries, keys, values = (
                each.reshape(len(each), dissection.heads, -1) for each in given
            )
            logits = (keys * queries[0]).sum(2) / math.sqrt(keys.shape[2])
            weights = np.exp(logits - logits.max(0))
            return weights / weights.sum(0), values
        width = self.tensors[dissection.mixed].size
        is_last = given[0].shape[-1] == width
        places = given[0].reshape(-1, width) if is_last else given[0].reshape(width, -1).T
        return np.full((len(places), 1), 1 / len(places), np.float32), places[:, None]

    def _mixed(self) -> np.ndarray:
        return _first_token(self.tensors[self.mapper.dissection.mixed]).ravel()

    def _through_tail(self, rows: np.ndarray) -> np.ndarray:
        dissection, count = self.mapper.dissection, len(rows)
        shape = _first_token(self.tensors[dissection.mixed]).shape
        given = {dissection.mixed: rows.reshape(count, *shape).astype(np.float32)}
        for name in dissection.bypasses:
            given[name] = np.repeat(_first_token(self.tensors[name])[None], count, 0)
        given[INPUT] = np.zeros((count, 1, 1, 3), np.uint8)
        return self.mapper.tail.session().run(None, given)[0]


def spread_out(grids: Sequence[np.ndarray]) -> np.ndarray:
    """The sum of square grids of any side as [SIDE, SIDE], in their own units and with mean 0."""
    total = np.zeros((SIDE, SIDE), np.float32)
    for grid in grids:
        image = Image.fromarray(grid.astype(np.float32))
        total += np.asarray(image.resize(total.shape, Image.Resampling.BILINEAR)) * grid.size
    return (total - total.mean()) / total.size


def _tap_evidence(pooling: str, map_: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """[side, side] from a map of [channels, side, side]. `features.pooling` has the sums."""
    centred, side = map_ - map_.mean((1, 2), keepdims=True), map_.shape[1]
    if pooling == "mean":
        return np.tensordot(weight, centred, 1) / side**2
    if pooling == "spread":
        squares = centred * centred
        return np.tensordot(weight / np.sqrt(squares.mean((1, 2)) + 1e-8), squares, 1) / side**2
    grid = -np.tensordot(weight.reshape(-1, 4).sum(1), centred, 1) / side**2  # the whole map's mean
    for (rows, columns), quarter in zip(_quadrants(side), weight.reshape(-1, 4).T, strict=True):
        part = centred[:, rows, columns]
        grid[rows, columns] += np.tensordot(quarter, part, 1) / part[0].size
    return grid


def _quadrants(side: int) -> Iterator[tuple[slice, slice]]:
    halves = slice((side + 1) // 2), slice(side // 2, None)
    return ((rows, columns) for rows in halves for columns in halves)


def _first_token(tensor: np.ndarray) -> np.ndarray:
    return tensor[:1] if tensor.ndim == 2 else tensor


def _stored(model: onnx.ModelProto) -> list[str]:
    external = onnx.TensorProto.EXTERNAL
    return [each.name for each in model.graph.initializer if each.data_location == external]


def _opened(model: onnx.ModelProto, weights: dict[str, Any], name: str) -> Graph:
    files = model.SerializeToString(), {each: weights[each] for each in _stored(model)}
    return Graph(lambda: files, f"The graph of {name}")
