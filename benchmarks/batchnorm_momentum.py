"""What torchvision's BatchNorm momentum for MnasNet, 0.0003, does to fine-tuning all layers.

python benchmarks/batchnorm_momentum.py DATA [--backbone NAME] [--size 64] [--per-class 15]
"""

import argparse

from torch import nn

import fewfit
from fewfit.backbones.loading import load_backbone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--backbone", default="mobilenetv2_100.ra_in1k")
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--per-class", type=int, default=15)
    options = parser.parse_args()
    for momentum in (0.1, 0.0003):
        backbone = load_backbone(options.backbone, size=options.size)
        for layer in backbone.network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = momentum
        settings = {"protocol": "finetune", "tune": ["full"], "per_class": options.per_class}
        for row in fewfit.compare(options.data, backbone=backbone, **settings).rows:
            print(f"{momentum}, {row.method}: {row.accuracy:.1%} ({row.low:.1%} to {row.high:.1%})")


if __name__ == "__main__":
    main()
