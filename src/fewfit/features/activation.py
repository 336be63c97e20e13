"""Where in an image a network found its evidence for a score.

The map is gradient times activation, summed over channels, at the last grid of the network that
the score depends on (HiResCAM: Draelos and Carin 2020). Under average pooling this is the class
activation map of Zhou et al. 2016. In a transformer read by its class token, the grid is the
patches that enter the last attention.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from fewfit.backbones.backbone import normalise
from fewfit.errors import InputError
from fewfit.features.encoder import Encoder
from fewfit.features.evidence import SMALLEST_SIDE, Reading, spread_out
from fewfit.features.pooling import Pooled


def activation_maps(
    network: nn.Module, images: Tensor, score: Callable[[Tensor], Tensor]
) -> Tensor:
    """Maps [batch, side, side] in 0..1, on the processor, each scaled to its own peak.

    `images` are normalised [batch, 3, size, size], on the network's device. `score` takes the
    network's output and gives one differentiable number an image, from that image's row alone.
    """
    with torch.inference_mode(False), torch.enable_grad(), _recording(network) as outputs:
        total = score(network(images.detach().clone().requires_grad_())).sum()
        grid, slopes = _last_grid(network, outputs, total, len(images))
    evidence = (grid * slopes).sum(-1).relu().cpu()
    return evidence / evidence.amax((1, 2), keepdim=True).clamp_min(1e-30)


class TorchMapper:
    """For a network whose graph `GraphMapper` cannot split: one that flattens its grid, say."""

    def __init__(self, encoder: Encoder, device: str) -> None:
        self._network = Pooled(encoder.backbone(), encoder.record.taps).to(device)
        self._network.requires_grad_(False)
        self._engine, self._device = encoder.engine(device), device
        self._lock = threading.Lock()  # hooks on the network record one pass at a time

    def read(self, pixels: np.ndarray) -> Reading:
        with self._lock:
            return Reading(self._engine(pixels[None])[0], partial(self._evidence, pixels))

    def _evidence(self, pixels: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Each part of the features is mapped at the last grid that it depends on."""
        network, grids = self._network, []
        with self._lock, torch.inference_mode(False), torch.enable_grad():
            images = normalise(torch.tensor(pixels[None]).to(self._device), network.preprocessing)
            with _recording(network) as outputs:
                parts = network.parts(images.requires_grad_())
            weights = torch.tensor(direction).to(self._device).split([len(p[0]) for p in parts])
            for part, weight in zip(parts, weights, strict=True):
                if not weight.any():
                    continue
                grid, slopes = _last_grid(network, outputs, part[0] @ weight, 1)
                shares = ((grid - grid.mean((1, 2), keepdim=True)) * slopes).sum(-1)
                grids.append(shares[0].cpu().numpy())
        return spread_out(grids)


def _last_grid(
    network: nn.Module, outputs: list[Tensor], total: Tensor, batch: int
) -> tuple[Tensor, Tensor]:
    """Activations and gradients [batch, side, side, channels]."""
    prefix = max(getattr(module, "num_prefix_tokens", 0) for module in network.modules())
    before = _ancestors(total)  # asking autograd about each later output would take far longer
    for output in reversed(outputs):
        if output.grad_fn not in before or (grid := _as_grid(output, batch, prefix)) is None:
            continue
        (gradient,) = torch.autograd.grad(total, output, retain_graph=True, allow_unused=True)
        slopes = None if gradient is None else _as_grid(gradient, batch, prefix)
        if slopes is not None and slopes.any():
            return grid.detach().float(), slopes.float()
    raise InputError(
        f"{type(network).__name__} has no grid of {SMALLEST_SIDE} × {SMALLEST_SIDE} places or "
        "more that the score depends on. Use a convolutional network or a vision transformer."
    )


def _ancestors(value: Tensor) -> set[object]:
    """The steps of autograd's graph that lead to `value`, and None, which stands for an input."""
    found: set[object] = {None}
    waiting = [value.grad_fn]
    while waiting:
        if (step := waiting.pop()) and step not in found:
            found.add(step)
            waiting += [earlier for earlier, _ in step.next_functions]
    return found


@contextmanager
def _recording(network: nn.Module) -> Iterator[list[Tensor]]:
    """Put the network in eval mode, and collect its modules' outputs in the order they finish."""
    outputs: list[Tensor] = []

    def record(_module: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.requires_grad:
            outputs.append(output)

    modes = [(module, module.training) for module in network.modules()]
    # Inside attention, a matrix of tokens by tokens would pass for a grid.
    hooks = [
        module.register_forward_hook(record)
        for name, module in network.named_modules()
        if "attn" not in name and "attention" not in name
    ]
    network.eval()
    try:
        yield outputs
    finally:
        for hook in hooks:
            hook.remove()
        for module, training in modes:
            module.training = training


def _as_grid(values: Tensor, batch: int, prefix: int) -> Tensor | None:
    """[batch, side, side, channels] from tokens, channels first or channels last; else None."""
    if values.ndim == 3 and values.shape[1] > prefix:
        side = math.isqrt(values.shape[1] - prefix)
        if side * side + prefix == values.shape[1]:
            values = values[:, prefix:].unflatten(1, (side, side))
    elif values.ndim == 4 and values.shape[2] == values.shape[3]:
        values = values.permute(0, 2, 3, 1)
    is_grid = values.ndim == 4 and values.shape[1] == values.shape[2] >= SMALLEST_SIDE
    return values if is_grid and len(values) == batch else None
