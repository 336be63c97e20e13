"""Running a network with torch: channels last, and bfloat16 where the device has it."""

import copy
import threading
from contextlib import nullcontext

import numpy as np
import torch
from torch import nn

# Torch's Metal backend cannot be used from two threads at once.
_METAL = threading.Lock()


class TorchEngine:
    """`network` takes uint8 [images, size, size, 3]. The caller's module is left as it is.

    Kernels differ with the batch's size, and so do their roundings. With `steady`, every call has
    the same size, so that an image's features never depend on how many came with it. An image
    that is `alone` is not padded, as someone is waiting for it.
    """

    def __init__(
        self,
        network: nn.Module,
        fingerprint: str,
        device: str,
        *,
        bfloat16: bool,
        batch: int,
        steady: bool = False,
    ) -> None:
        self.device, self.batch = torch.device(device), batch
        self.key = f"{fingerprint} torch {self.device.type} {'bfloat16' if bfloat16 else 'float32'}"
        self._bfloat16, self._steady = bfloat16, steady
        self._network = copy.deepcopy(network).eval().requires_grad_(False).to(self.device)
        for weight in self._network.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.contiguous(memory_format=torch.channels_last)
        if bfloat16:
            # Autocast would otherwise convert these weights again at every call.
            for layer in self._network.modules():
                if type(layer) in (nn.Linear, nn.Conv2d):
                    layer.bfloat16()

    def __call__(self, pixels: np.ndarray, *, alone: bool = False) -> np.ndarray:
        starts = range(0, len(pixels), self.batch)
        with _METAL if self.device.type == "mps" else nullcontext():
            rows = [self._run(pixels[start : start + self.batch], alone) for start in starts]
            return torch.cat(rows).cpu().numpy()

    @torch.inference_mode()
    def _run(self, pixels: np.ndarray, alone: bool) -> torch.Tensor:
        count, is_cuda = len(pixels), self.device.type == "cuda"
        shape = (self.batch if self._steady and not alone else count, *pixels.shape[1:])
        images = torch.zeros(shape, dtype=torch.uint8, pin_memory=is_cuda)
        images.numpy()[:count] = pixels
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
            return self._network(images.to(self.device, non_blocking=is_cuda))[:count].float()
