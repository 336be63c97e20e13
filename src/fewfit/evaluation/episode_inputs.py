"""What a head reads of an image: the encoder's features, its last feature maps, or the image."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fewfit.backbones.backbone import Backbone, normalise
from fewfit.errors import InputError
from fewfit.heads.protocol import Reads
from fewfit.images.preprocessing import Preprocessing

# On a processor, the activations of this many pixels stay in its cache.
_CPU_PIXELS_AT_ONCE = 2**17
_ACCELERATOR_PIXELS_AT_ONCE = 2**21


def read_images(reads: Reads, network: nn.Module, images: Tensor) -> Tensor:
    """Normalised images to [images, width], [images, channels, height, width], or themselves."""
    if reads == "maps":
        return _feature_maps(network, images)
    return images if reads == "images" else network(images)


@dataclass(frozen=True, eq=False)
class ImageTable:
    """Images that are normalised only as episodes draw them, which takes a quarter of the room."""

    pixels: np.ndarray  # uint8 [images, size, size, 3]
    preprocessing: Preprocessing
    device: str

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.pixels), 3, *self.pixels.shape[1:3]

    def __getitem__(self, rows: np.ndarray) -> Tensor:
        chosen = torch.from_numpy(self.pixels[rows.ravel()]).to(self.device)
        return normalise(chosen, self.preprocessing).unflatten(0, rows.shape)


@torch.no_grad()
def input_table(
    reads: Reads, backbone: Backbone, pixels: np.ndarray, rows: np.ndarray, device: str
) -> Tensor | ImageTable:
    """A head's input for each image, from a network on `device`. Only `rows` are computed."""
    images = ImageTable(pixels, backbone.preprocessing, device)
    if reads == "images":
        return images
    budget = _CPU_PIXELS_AT_ONCE if device == "cpu" else _ACCELERATOR_PIXELS_AT_ONCE
    each, table = max(1, budget // pixels.shape[1] ** 2), torch.empty(0)
    for start in range(0, len(rows), each):
        part = rows[start : start + each]
        found = read_images(reads, backbone.network, images[part]).float()
        if not start:
            table = found.new_zeros(len(pixels), *found.shape[1:])
        table[part] = found
    return table


def head_offers(reads: Reads, backbone: Backbone) -> dict[str, Callable[[], Any]]:
    """What a head's constructor may ask for by name. `shape` is that of one image, as it reads."""
    return {
        "encoder": lambda: backbone.network,
        "width": lambda: backbone.width,
        "shape": lambda: _shape(reads, backbone),
    }


@torch.no_grad()
def _shape(reads: Reads, backbone: Backbone) -> tuple[int, ...]:
    network, size = backbone.network.eval(), backbone.preprocessing.size
    device = next(network.parameters(), torch.empty(0)).device
    return read_images(reads, network, torch.zeros(1, 3, size, size, device=device)).shape[1:]


def _feature_maps(network: Any, images: Tensor) -> Tensor:
    if hasattr(network, "feature_maps"):
        return network.feature_maps(images)
    if hasattr(network, "forward_intermediates"):  # timm's, which also lays tokens out as a grid
        options = {"norm": True, "output_fmt": "NCHW", "intermediates_only": True}
        return network.forward_intermediates(images, indices=1, **options)[0]
    raise InputError(
        f"This head reads feature maps, and {type(network).__name__} gives none. Give it a method "
        "`feature_maps(images)` that returns [images, channels, height, width]."
    )
