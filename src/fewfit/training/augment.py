"""Augmentation of a whole batch on its device: one resampling and one colour matrix an image."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewfit.backbones.backbone import normalise
from fewfit.images.preprocessing import Preprocessing
from fewfit.training.settings import Augmentation

_LUMA = (0.299, 0.587, 0.114)
_WIDEST_CROP = 4 / 3

NOISE_WIDTH = 14


@dataclass(frozen=True)
class Augmenter:
    """Turns uint8 [batch, side, side, 3] of any side into the network's input."""

    preprocessing: Preprocessing
    augmentation: Augmentation = field(default_factory=Augmentation)
    # Sizes for equal shares of training, in turn. Empty is the preprocessing's size throughout.
    sizes: tuple[int, ...] = ()

    def __call__(self, pixels: Tensor, noise: np.ndarray, turns: np.ndarray, done: float) -> Tensor:
        """`noise` is [batch, NOISE_WIDTH], uniform in ±1, and decides every change.

        `turns` is each image's number of quarter turns, and `done` the finished share of training.
        """
        size = self.sizes[int(done * len(self.sizes))] if self.sizes else self.preprocessing.size
        if self.augmentation == _UNCHANGED and size == pixels.shape[1]:
            return normalise(pixels, self.preprocessing)
        maps = _on(pixels, _geometry(self.augmentation, noise[:, :11], turns))
        grid = functional.affine_grid(maps, [len(pixels), 3, size, size], align_corners=False)
        # Stopping at the outer pixels' centres is border padding, which older torch lacks on MPS.
        edge = 1 - 1 / pixels.shape[1]
        images = functional.grid_sample(
            pixels.permute(0, 3, 1, 2).float(), grid.clamp_(-edge, edge), align_corners=False
        )
        if self.augmentation.jitter:
            images = _recolour(images, _on(pixels, 1 + self.augmentation.jitter * noise[:, 11:]))
        return normalise(images.permute(0, 2, 3, 1).contiguous(), self.preprocessing)


_UNCHANGED = Augmentation()


def send(values: np.ndarray, device: torch.device) -> Tensor:
    """Only a copy to CUDA does not wait. On Apple's MPS, older torch corrupts such copies."""
    tensor = torch.from_numpy(values)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _on(other: Tensor, values: np.ndarray) -> Tensor:
    return send(values.astype(np.float32), other.device)


def _geometry(settings: Augmentation, noise: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """[batch, 2, 3] maps from the output's coordinates to the source's, both in ±1."""
    area, aspect, mirror, angle, shear = noise[:, :5].T
    place, shift, stretch = noise[:, 5:7], noise[:, 7:9], noise[:, 9:11]

    area = 1 - (1 - settings.crop) * (area + 1) / 2
    # A large crop has less room to be oblong, if it is to stay inside the image.
    aspect = np.minimum(_WIDEST_CROP, 1 / area) ** aspect
    sides = np.sqrt(np.stack([area * aspect, area / aspect], 1))
    centre = place * (1 - sides) + 2 * settings.shift * shift

    angle = np.radians(settings.degrees * angle + 90 * turns)
    cos, sin = np.cos(angle), np.sin(angle)
    linear = np.stack([cos, -sin, sin, cos], 1).reshape(-1, 2, 2)
    linear[:, :, 1] += linear[:, :, 0] * (settings.shear * shear)[:, None]
    if settings.flip:
        linear[mirror < 0, :, 0] *= -1
    linear *= (sides * (1 + settings.stretch * stretch))[:, :, None]
    return np.concatenate([linear, centre[:, :, None]], 2)


def _recolour(images: Tensor, factors: Tensor) -> Tensor:
    """Scale brightness, contrast and saturation by `factors` [batch, 3], in one product."""
    brightness, contrast, saturation = factors.T[:, :, None, None]
    colours = images.flatten(2).mT  # [batch, pixels, 3]
    to_grey = images.new_tensor(_LUMA)[:, None].expand(3, 3)
    matrix = saturation * torch.eye(3, device=images.device) + (1 - saturation) * to_grey
    offset = brightness * (1 - contrast) * (colours.mean(1, keepdim=True) @ to_grey)
    colours = torch.baddbmm(offset, colours, brightness * contrast * matrix).clamp_(0, 255)
    return colours.mT.unflatten(2, images.shape[2:])
