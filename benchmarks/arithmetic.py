"""This machine's float32 matrix-multiply rate, and the arithmetic of a network on one image.

    python benchmarks/arithmetic.py BACKBONE...

It prints GFLOP a second on all cores, then each network's GFLOP at 224 px.
"""

import sys
import timeit

import timm
import torch
from torch.utils.flop_counter import FlopCounterMode


def matmul_rate(side: int = 2048) -> float:
    matrix = torch.randn(side, side)
    return 2 * side**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=8)) / 1e9


def gflop(backbone: str) -> float:
    timm.layers.set_fused_attn(False)  # the counter does not see inside the CPU's fused attention
    size = {"img_size": 224} if backbone.startswith("vit") else {}
    network = timm.create_model(backbone, num_classes=0, **size).eval()
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, 224, 224))
    return counter.get_total_flops() / 1e9


if __name__ == "__main__":
    print(matmul_rate(), *map(gflop, sys.argv[1:]))
