"""The patch reader: how unlike a bank of usual patches the oddest patches of an image are.

A mean over a picture hides a scratch. This network sees twice the resolution, and gives one
feature: the distance of its oddest hundredth of patches to their nearest in the bank (PatchCore,
Roth et al. 2022; AnomalyDINO, Damm et al. 2025). The bank is one of its weights, so it is saved,
run and exported like any other encoder. Its graph also gives each patch's distance and features.
"""

import math
from functools import partial

import numpy as np

from fewfit.backbones.catalogue import SHORTLIST
from fewfit.backbones.packing import unpack
from fewfit.backbones.published import published_weights
from fewfit.backbones.spec import BackboneSpec
from fewfit.features import int8
from fewfit.features.assembling import assemble
from fewfit.features.encoder import Encoder
from fewfit.features.evidence import Reading, spread_out
from fewfit.features.skeleton import Skeleton, shipped_file

NETWORK, SKELETON, BANK = SHORTLIST[1].name, "patch-reader", "bank"
FLOOR = 1e-3  # added to a distance before its logarithm, as one of 0 is only rounding


def oddest(patches: int) -> int:
    """How many of an image's patches count."""
    return max(1, patches // 100)


def novelty(patches: np.ndarray, bank: np.ndarray) -> float:
    """What the graph gives with this bank. Both are [patches, width], in rows of length 1."""
    distances = np.sort(1 - (patches.astype(np.float32) @ bank.T).max(axis=1))
    return math.log(max(0, distances[-oddest(len(distances)) :].mean()) + FLOOR)


def blank_reader(precision: str) -> Encoder:
    """With the published weights, and nothing in its bank."""
    skeleton = Skeleton(shipped_file(SKELETON).read_bytes())
    spec = BackboneSpec.model_validate_json(shipped_file(SKELETON).with_suffix(".json").read_text())
    shapes = skeleton.shapes
    blank = np.zeros(shapes.pop(BANK), np.float32)
    as_int8 = int8.eligible(skeleton) if precision in ("auto", "int8") else []
    weights = [*published_weights(NETWORK, shapes), (BANK, blank)]
    return assemble(spec, skeleton, weights, "auto", as_int8)


def bank_size(reader: Encoder) -> int:
    assert reader.skeleton
    return reader.skeleton.shapes[BANK][0]


def with_bank(reader: Encoder, bank: np.ndarray) -> Encoder:
    skeleton = reader.skeleton
    assert skeleton
    as_int8 = int8.eligible(skeleton) if reader.record.precision == "int8" else []
    weights = unpack(reader.weights()) | {BANK: bank}
    return assemble(reader.record.spec, skeleton, weights.items(), "auto", as_int8)


def reads_patches(encoder: Encoder) -> bool:
    return encoder.record.taps[0].is_level


class PatchMapper:
    """Shares the reader's part of a score among the patches that count."""

    def __init__(self, reader: Encoder) -> None:
        self._graph = reader.graph()

    def read(self, pixels: np.ndarray) -> Reading:
        features, distances, _ = self._graph.run(pixels)
        return Reading(features, partial(_evidence, distances))


def _evidence(distances: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The feature would be lower by the logarithm of this ratio if no patch stood out."""
    distances = distances.clip(0) + FLOOR
    counted = np.where(distances >= np.sort(distances)[-oddest(len(distances))], distances, 0)
    rise = np.log(counted.sum() / np.count_nonzero(counted) / np.median(distances))
    shares = direction[0] * rise * counted / counted.sum()
    return spread_out([shares.reshape(math.isqrt(len(shares)), -1)])
