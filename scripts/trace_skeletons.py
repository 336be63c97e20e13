"""Trace the skeletons of the package and its tests: python scripts/trace_skeletons.py [NAME...]

It needs the `dev` extra, and no weights.
"""

import sys
from pathlib import Path

import torch
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from fewfit.backbones.catalogue import SHIPPED
from fewfit.backbones.loading import load_backbone
from fewfit.features.skeleton import Anatomy, Skeleton, shipped_file
from fewfit.features.text import SKELETON as TEXT
from fewfit.features.text import TOKENS, WIDTH
from fewfit.features.tracing import plain_attention, trace, trace_backbone

FOR_TESTS = {"test_resnet": 64, "test_vit": 64}


class TextTower(nn.Module):
    """SigLIP 2's, after its embedding tables: [texts, tokens, 768] to [texts, 768]."""

    def __init__(self) -> None:
        super().__init__()
        norm, act = lambda width, **_: nn.LayerNorm(width, 1e-6), lambda: nn.GELU("tanh")
        blocks = [Block(768, 12, qkv_bias=True, norm_layer=norm, act_layer=act) for _ in range(12)]
        parts = {"blocks": nn.Sequential(*blocks), "norm": norm(768), "head": nn.Linear(768, 768)}
        self.network = nn.ModuleDict(parts)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.network.head(self.network.norm(self.network.blocks(tokens)[:, -1]))


def trace_text() -> Skeleton:
    tower = TextTower()
    parameters = sum(weight.numel() for weight in tower.parameters())
    anatomy = Anatomy(taps=(), parameters=parameters, heads=plain_attention(tower.network))
    return trace(tower, torch.zeros(2, TOKENS, WIDTH), anatomy)


def main(names: list[str]) -> None:
    for name in names:
        file = shipped_file(name)
        if name == TEXT:
            file.write_bytes(trace_text().data)
            continue
        backbone = load_backbone(name, size=FOR_TESTS.get(name), pretrained=False)
        if name in FOR_TESTS:
            file = Path(__file__).parents[1] / "tests" / "skeletons" / file.name
        else:
            file.with_suffix(".json").write_bytes(backbone.spec.model_dump_json(indent=2).encode())
        file.write_bytes(trace_backbone(backbone).data)


if __name__ == "__main__":
    main(sys.argv[1:] or [*(entry.name for entry in SHIPPED), TEXT, *FOR_TESTS])
