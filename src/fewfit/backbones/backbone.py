"""A network with everything needed to feed it, name it and build it again."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

from fewfit.backbones.spec import BackboneSpec
from fewfit.images.preprocessing import Preprocessing


@dataclass(frozen=True, eq=False)
class Backbone:
    """`network` maps normalised images [batch, 3, size, size] to features [batch, width]."""

    network: nn.Module
    spec: BackboneSpec
    folder: Path | None = None  # that it was read from

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def preprocessing(self) -> Preprocessing:
        return self.spec.preprocessing

    @cached_property
    def width(self) -> int:
        """Measured, because a network's `num_features` is not always its output's width."""
        modes = [(module, module.training) for module in self.network.modules()]
        device = next(self.network.parameters(), torch.empty(0)).device
        size = self.preprocessing.size
        with torch.no_grad():
            width = self.network.eval()(torch.zeros(1, 3, size, size, device=device)).numel()
        for module, training in modes:
            module.training = training
        return int(width)

    def fingerprint(self) -> str:
        """A hash of the architecture, the preprocessing and the weights as they are now."""
        digest = hashlib.sha256(self.spec.model_dump_json(exclude={"name"}).encode())
        digest.update(repr(self.network).encode())
        for name, tensor in self.network.state_dict().items():
            digest.update(name.encode())
            digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()[:32]


def normalise(pixels: Tensor, preprocessing: Preprocessing) -> Tensor:
    """uint8 [batch, height, width, 3] to the network's float [batch, 3, height, width].

    The result is channels-last in memory.
    """
    mean = torch.tensor(preprocessing.mean, device=pixels.device) * 255
    std = torch.tensor(preprocessing.std, device=pixels.device) * 255
    return (pixels.permute(0, 3, 1, 2).float() - mean[:, None, None]) / std[:, None, None]
