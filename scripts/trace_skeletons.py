"""Trace the skeletons of the package and its tests: python scripts/trace_skeletons.py [NAME...]

It needs the `dev` extra, and no weights.
"""

import sys
from pathlib import Path

import torch
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from fewfit.backbones.backbone import Backbone, normalise
from fewfit.backbones.catalogue import SHIPPED
from fewfit.backbones.loading import load_backbone
from fewfit.features import patches
from fewfit.features.skeleton import Anatomy, Skeleton, shipped_file
from fewfit.features.taps import Tap
from fewfit.features.text import SKELETON as TEXT
from fewfit.features.text import TOKENS, WIDTH
from fewfit.features.tracing import plain_attention, trace, trace_backbone

FOR_TESTS = {"test_resnet": 64, "test_vit": 64}
TEST_READER = "test_patch_reader"
TESTS = Path(__file__).parents[1] / "tests" / "skeletons"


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


class PatchReader(nn.Module):
    """A transformer's first blocks and a bank. `fewfit.features.patches` describes it."""

    def __init__(self, backbone: Backbone, blocks: int, bank: int) -> None:
        super().__init__()
        self.network, self.preprocessing = backbone.network, backbone.preprocessing
        self.network.blocks = self.network.blocks[:blocks]
        self.network.register_buffer(patches.BANK, torch.randn(bank, self.network.embed_dim))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        tokens = self.network.forward_features(normalise(pixels, self.preprocessing))
        tokens = tokens[:, self.network.num_prefix_tokens :]
        tokens = tokens / (tokens * tokens).sum(2, keepdim=True).sqrt()
        distances = 1 - (tokens @ self.network.bank.T).amax(2)
        oddest = distances.topk(patches.oddest(distances.shape[1])).values.mean(1, keepdim=True)
        return (oddest.relu() + patches.FLOOR).log(), distances, tokens


def write_reader(file: Path, name: str, size: int, blocks: int, bank: int) -> None:
    backbone = load_backbone(name, size=size, pretrained=False)
    reader = PatchReader(backbone, blocks, bank)
    anatomy = Anatomy(
        taps=(Tap(layer=blocks - 1, pooling="novelty", prior=1, width=1),),
        parameters=sum(weight.numel() for weight in reader.parameters()),
        heads=plain_attention(reader.network),
    )
    file.write_bytes(trace(reader, torch.zeros(2, size, size, 3, dtype=torch.uint8), anatomy).data)
    # No library builds it, so it runs as a graph on every device.
    spec = backbone.spec.model_copy(update={"name": f"{name} patches", "library": "custom"})
    file.with_suffix(".json").write_text(spec.model_dump_json(indent=2))


def main(names: list[str]) -> None:
    for name in names:
        file = shipped_file(name)
        if name == TEXT:
            file.write_bytes(trace_text().data)
            continue
        if name == patches.SKELETON:
            write_reader(file, patches.NETWORK, size=448, blocks=11, bank=4096)
            continue
        if name == TEST_READER:
            write_reader(TESTS / file.name, "test_vit", size=128, blocks=2, bank=128)
            continue
        backbone = load_backbone(name, size=FOR_TESTS.get(name), pretrained=False)
        if name in FOR_TESTS:
            file = TESTS / file.name
        else:
            file.with_suffix(".json").write_bytes(backbone.spec.model_dump_json(indent=2).encode())
        file.write_bytes(trace_backbone(backbone).data)


if __name__ == "__main__":
    others = TEXT, patches.SKELETON, *FOR_TESTS, TEST_READER
    main(sys.argv[1:] or [*(entry.name for entry in SHIPPED), *others])
