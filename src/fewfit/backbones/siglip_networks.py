"""SigLIP 2's vision tower, as timm's module with Google's weights."""

from pathlib import Path

import timm
import torch
from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.catalogue import SIGLIP
from fewfit.backbones.published import published_weights
from fewfit.backbones.spec import BackboneSpec
from fewfit.images.preprocessing import Preprocessing


def describe(name: str, size: int | None) -> BackboneSpec:
    return BackboneSpec(
        name=name,
        library="siglip",
        architecture="vit_base_patch16_siglip_224",
        preprocessing=Preprocessing(size=size or 224, mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5)),
        licence=SIGLIP.licence,
    )


def build(spec: BackboneSpec) -> nn.Module:
    # It was trained with the tanh form of GELU, which is not timm's default.
    size = spec.preprocessing.size
    return timm.create_model(spec.architecture, num_classes=0, img_size=size, act_layer="gelu_tanh")


def pretrained(spec: BackboneSpec, source: str, file: Path | None) -> Backbone:
    network = build(spec)
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    weights = published_weights(SIGLIP.name, shapes, file)
    network.load_state_dict({name: torch.tensor(weight) for name, weight in weights})
    return Backbone(network.eval(), spec)
