"""Low-rank adaptation (Hu et al. 2021) of a network's linear and convolutional layers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize


class LowRank(nn.Module):
    """Freezes `network` and trains a low-rank term beside each layer that is wide enough."""

    def __init__(self, network: nn.Module, rank: int = 8) -> None:
        super().__init__()
        self.network = network.requires_grad_(False)
        self._layers: list[Any] = [layer for layer in network.modules() if _suits(layer, rank)]
        self.terms = nn.ModuleList()
        self._hooks = []
        for layer in self._layers:
            self.terms.append(term := _Term(layer, rank))
            parametrize.register_parametrization(layer, "weight", term)
            self._hooks.append(layer.register_forward_pre_hook(term.enter))
            self._hooks.append(layer.register_forward_hook(term.add_to))

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images)

    @torch.no_grad()
    def merge(self) -> None:
        """Add the terms to the network's weights, which leaves it a plain network again."""
        for hook in self._hooks:
            hook.remove()
        for layer in self._layers:
            parametrize.remove_parametrizations(layer, "weight")


class _Term(nn.Module):
    """Added to the layer's output, which spares the gradient of a whole weight.

    Some networks, such as EVA-02 and BEiT, read a layer's weight and never call the layer. They
    get the term added to the weight.
    """

    def __init__(self, layer: Any, rank: int) -> None:
        super().__init__()
        outputs, inputs = layer.weight.shape[:2]
        self.down: nn.Linear | nn.Conv2d
        self.up: nn.Linear | nn.Conv2d
        if isinstance(layer, nn.Linear):
            self.down = nn.Linear(inputs, rank, bias=False)
            self.up = nn.Linear(rank, outputs, bias=False)
        else:
            shape = layer.kernel_size, layer.stride, layer.padding, layer.dilation
            self.down = nn.Conv2d(inputs, rank, *shape, bias=False, padding_mode=layer.padding_mode)
            self.up = nn.Conv2d(rank, outputs, 1, bias=False)
        nn.init.zeros_(self.up.weight)
        # Before a BatchNorm, weights can have any scale. This lets one rate suit every layer.
        self.gain = float(layer.weight.flatten(1).norm(dim=1).mean())
        self._in_layer = False

    def forward(self, weight: Tensor) -> Tensor:
        if self._in_layer:
            return weight
        product = self.up.weight.flatten(1) @ self.down.weight.flatten(1)
        return weight + self.gain * product.reshape(weight.shape)

    def enter(self, *_: object) -> None:
        self._in_layer = True

    def add_to(self, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        self._in_layer = False
        return output + self.up(self.gain * self.down(inputs[0]))


def _suits(layer: Any, rank: int) -> bool:
    """Subclasses may pad or standardise, so that the term could not be merged exactly."""
    plain = type(layer) is nn.Linear or (type(layer) is nn.Conv2d and layer.groups == 1)
    return plain and min(layer.weight.shape[:2]) >= 2 * rank
