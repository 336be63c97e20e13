"""The small networks that fewfit trains itself."""

from pathlib import Path

from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.small import ARCHITECTURES
from fewfit.backbones.spec import BackboneSpec
from fewfit.backbones.storage import load_weights
from fewfit.errors import InputError, WeightsUnavailableError
from fewfit.images.preprocessing import Preprocessing

_SIZE = 84  # mini-ImageNet's


def describe(name: str, size: int | None) -> BackboneSpec:
    preprocessing = Preprocessing(size=size or _SIZE)
    return BackboneSpec(name=name, library="fewfit", architecture=name, preprocessing=preprocessing)


def build(spec: BackboneSpec) -> nn.Module:
    if spec.architecture not in ARCHITECTURES:
        raise InputError(f"Unknown architecture {spec.architecture!r}. Upgrade fewfit.")
    return ARCHITECTURES[spec.architecture]()


def pretrained(spec: BackboneSpec, source: str, file: Path | None) -> Backbone:
    if file is None:
        raise WeightsUnavailableError(
            f"{source} has no published weights. Give the folder of a `fewfit train` run."
        )
    network = build(spec)
    load_weights(network, file, spec.architecture)
    return Backbone(network.eval(), spec)
