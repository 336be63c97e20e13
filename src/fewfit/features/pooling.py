"""One pass through a backbone, summarised at several depths."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fewfit.backbones.backbone import Backbone, normalise
from fewfit.errors import InputError
from fewfit.features.taps import OUTPUT, Tap, choose_taps


class Pooled(nn.Module):
    """uint8 [images, size, size, 3] to [images, width]: the network's output, then each tap."""

    def __init__(self, backbone: Backbone, taps: Sequence[Tap]) -> None:
        super().__init__()
        self.network: Any = backbone.network
        self.preprocessing = backbone.preprocessing
        self.taps = [tap for tap in taps if tap.layer is not None]

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat(self.parts(normalise(pixels, self.preprocessing)), dim=1)

    def parts(self, images: Tensor) -> list[Tensor]:
        """From normalised images, [images, width] for the output and for each tap."""
        if not self.taps:
            return [self.network(images).flatten(1).float()]
        layers = sorted({tap.layer for tap in self.taps if tap.layer is not None})
        output, maps = _intermediates(self.network, images, layers)
        by_layer: dict[int | None, Tensor] = dict(zip(layers, maps, strict=True))
        pooled = [_pool(by_layer[tap.layer].float(), tap.pooling) for tap in self.taps]
        return [output.float(), *pooled]


@torch.no_grad()
def find_taps(backbone: Backbone) -> tuple[Tap, ...]:
    """The output and the taps of a backbone in eval mode, with their widths."""
    size = backbone.preprocessing.size
    blank = torch.zeros(1, 3, size, size)
    try:
        own = Pooled(backbone, ()).parts(blank)[0]
    except (RuntimeError, AssertionError, AttributeError) as error:
        raise InputError(
            f"{backbone.name} gives no tensor of features for images of {size} px ({error}). "
            "Try another --size."
        ) from error
    taps: tuple[Tap, ...] = ()
    if hasattr(backbone.network, "forward_intermediates"):
        try:
            output, maps = _intermediates(backbone.network, blank, None)
            if torch.allclose(output, own, rtol=1e-3, atol=1e-3):
                taps = choose_taps([tuple(map_.shape[1:]) for map_ in maps])
        except (RuntimeError, TypeError, AssertionError, ValueError):
            pass  # a few timm families cannot finish from their last map; the output will do
    parts = Pooled(backbone, taps).parts(blank)
    return tuple(
        tap.model_copy(update={"width": part.shape[1]})
        for tap, part in zip((OUTPUT, *taps), parts, strict=True)
    )


def _intermediates(
    network: Any, images: Tensor, layers: list[int] | None
) -> tuple[Tensor, list[Tensor]]:
    options: dict[str, Any] = {"indices": layers, "norm": True, "output_fmt": "NCHW"}
    if "extra_blocks" in inspect.signature(network.forward_intermediates).parameters:
        options["extra_blocks"] = True
    last, maps = network.forward_intermediates(images, **options)
    return network.forward_head(last), maps


def _pool(map_: Tensor, pooling: str) -> Tensor:
    mean = map_.mean((2, 3), keepdim=True)
    if pooling == "mean":
        return mean.flatten(1)
    centred = map_ - mean
    if pooling == "spread":
        return ((centred * centred).mean((2, 3)) + 1e-8).sqrt()
    sides = [int(side) for side in map_.shape[2:]]
    window, stride = [(side + 1) // 2 for side in sides], [side // 2 for side in sides]
    return nn.functional.avg_pool2d(centred, window, stride).flatten(1)
