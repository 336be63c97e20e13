"""From whatever a user calls a network to a Backbone."""

from dataclasses import replace
from pathlib import Path
from types import ModuleType

from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.catalogue import SIGLIP, find
from fewfit.backbones.shipped import shipped_folder
from fewfit.backbones.small import ARCHITECTURES
from fewfit.backbones.spec import SPEC_FILE, WEIGHTS_FILE, BackboneSpec, read_spec
from fewfit.backbones.storage import read_weights, save_backbone
from fewfit.errors import InputError, WeightsUnavailableError
from fewfit.files import inside
from fewfit.images.preprocessing import Preprocessing

__all__ = ["load_backbone", "save_backbone"]

_SMALL_SIZE = 84


def load_backbone(
    what: str | Path | nn.Module | Backbone, *, size: int | None = None, pretrained: bool = True
) -> Backbone:
    """Load a timm name, `torchvision/NAME`, `conv4`, `resnet12`, `NAME=FILE` or a run's folder.

    A module of the caller's is fed 224 px with ImageNet's normalisation; wrap it in a Backbone
    to say otherwise. Weights are random only when `pretrained` is false.
    """
    if isinstance(what, Backbone):
        return Backbone(what.network, _resized(what.spec, size)) if size else what
    if isinstance(what, nn.Module):
        spec = BackboneSpec(
            name=type(what).__name__,
            library="custom",
            architecture="custom",
            preprocessing=Preprocessing(size=size or 224),
        )
        return Backbone(what, spec)
    what = shipped_folder(what) or what
    if (Path(what) / SPEC_FILE).exists():
        return replace(_from_folder(Path(what), size), folder=Path(what))
    name, _, file = str(what).partition("=")
    if isinstance(what, Path) or Path(what).is_file():
        raise InputError(
            f"{what} is not a run's folder. Give a file of weights with its architecture, "
            f"as in --backbone resnet18={what}"
        )
    spec = _describe(name, size)
    if not (pretrained or file):
        return Backbone(build_network(spec).eval(), spec)
    weights = Path(file).expanduser() if file else None
    if weights:
        spec = spec.model_copy(update={"name": f"{spec.name}={weights.name}"})
    if spec.library != "fewfit":
        return _library(spec.library).pretrained(spec, weights)
    if weights is None:
        raise WeightsUnavailableError(
            f"{name} has no published weights. Give the folder of a `fewfit train` run."
        )
    return _with_weights(spec, weights)


def build_network(spec: BackboneSpec) -> nn.Module:
    """The architecture of a spec, with random weights."""
    if spec.library == "custom":
        raise InputError(
            f"{spec.name} is a module of your own, which fewfit cannot build. In Python, create "
            f"it, load {WEIGHTS_FILE} into it, and pass the module itself."
        )
    if spec.library != "fewfit":
        return _library(spec.library).build(spec)
    if spec.architecture not in ARCHITECTURES:
        raise InputError(f"Unknown architecture {spec.architecture!r}. Upgrade fewfit.")
    return ARCHITECTURES[spec.architecture]()


def _describe(name: str, size: int | None) -> BackboneSpec:
    if name in ARCHITECTURES:
        preprocessing = Preprocessing(size=size or _SMALL_SIZE)
        return BackboneSpec(
            name=name, library="fewfit", architecture=name, preprocessing=preprocessing
        )
    if (entry := find(name)) and entry.name == f"torchvision/{name}":  # one that timm lacks
        name = entry.name
    if name == SIGLIP.name:
        return _library("siglip").describe(name, size)
    library = "torchvision" if name.startswith("torchvision/") else "timm"
    return _library(library).describe(name.removeprefix(f"{library}/"), size)


def _library(name: str) -> ModuleType:
    """The module with `describe`, `build` and `pretrained` for a library. Both are slow imports."""
    if name == "timm":
        from fewfit.backbones import timm_networks

        return timm_networks
    if name == "siglip":
        from fewfit.backbones import siglip_networks

        return siglip_networks
    from fewfit.backbones import torchvision_networks

    return torchvision_networks


def _from_folder(folder: Path, size: int | None) -> Backbone:
    spec, file = _resized(read_spec(folder), size), inside(folder, WEIGHTS_FILE)
    if spec.library == "timm" and spec != read_spec(folder):
        return _library("timm").pretrained(spec, file)
    return _with_weights(spec, file)


def _with_weights(spec: BackboneSpec, file: Path) -> Backbone:
    network = build_network(spec)
    try:
        network.load_state_dict(read_weights(file))
    except RuntimeError as error:
        raise InputError(f"The weights in {file} do not fit {spec.architecture}.") from error
    return Backbone(network.eval(), spec)


def _resized(spec: BackboneSpec, size: int | None) -> BackboneSpec:
    preprocessing = spec.preprocessing.model_copy(update={"size": size} if size else {})
    return spec.model_copy(update={"preprocessing": preprocessing})
