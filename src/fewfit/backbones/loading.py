"""From whatever a user calls a network to a Backbone."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.catalogue import SIGLIP, find
from fewfit.backbones.shipped import shipped_folder
from fewfit.backbones.small import ARCHITECTURES
from fewfit.backbones.spec import SPEC_FILE, WEIGHTS_FILE, BackboneSpec, read_spec
from fewfit.backbones.storage import load_weights, save_backbone
from fewfit.errors import InputError
from fewfit.extras import naming_extras
from fewfit.files import inside
from fewfit.images.preprocessing import Preprocessing

__all__ = ["load_backbone", "save_backbone", "saved_folder"]


def load_backbone(
    what: str | Path | nn.Module | Backbone,
    *,
    size: int | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    pretrained: bool = True,
) -> Backbone:
    """Load a network by its name, as `NAME=FILE`, from a run's folder, or as a module.

    A name is timm's, `hf-hub:OWNER/NAME`, transformers' `OWNER/NAME`, `torchvision/NAME`, `conv4`
    or `resnet12`. `size`, `mean` and `std` replace the network's own; a module that states none
    takes 224 px and ImageNet's. Weights are random only when `pretrained` is false.
    """
    if isinstance(what, nn.Module):
        backbone = Backbone(what, _describe_module(what))
    elif isinstance(what, Backbone):
        backbone = what
    elif folder := saved_folder(what, pretrained):
        backbone = _from_folder(folder.resolve(), size)
    else:
        backbone = _from_name(str(what), size, pretrained)
    spec = _fed_with(backbone.spec, size=size, mean=mean, std=std)
    return backbone if spec == backbone.spec else replace(backbone, spec=spec)


def saved_folder(what: str | Path, pretrained: bool) -> Path | None:
    """The run or shipped encoder that `what` names, if any.

    A run in a folder called `conv4` does not stand in for a new Conv-4. `./conv4` names it.
    """
    if what in ARCHITECTURES and not pretrained:
        return None
    folder = shipped_folder(what) or Path(what)
    return folder if (folder / SPEC_FILE).exists() else None


def _from_name(what: str, size: int | None, pretrained: bool) -> Backbone:
    name, _, file = what.partition("=")
    is_transformers = Path(name, "config.json").is_file()
    is_path = name.startswith(("/", ".", "~")) or name.count("/") > 1
    if not is_transformers and (is_path or Path(what).is_file()):
        raise InputError(
            f"{what} is not a run's folder. Give a file of weights with its architecture, "
            f"as in --backbone resnet18={what}"
        )
    if (entry := find(name)) and entry.name == f"torchvision/{name}":  # one that timm lacks
        name = entry.name
    family = _family("transformers" if is_transformers else _library_of(name))
    spec = family.describe(name, size)
    if file:
        spec = spec.model_copy(update={"name": f"{spec.name}={Path(file).name}"})
    elif not pretrained:
        return Backbone(family.build(spec).eval(), spec)
    return family.pretrained(spec, name, Path(file).expanduser() if file else None)


def _library_of(name: str) -> str:
    if name in ARCHITECTURES:
        return "fewfit"
    if name == SIGLIP.name:
        return "siglip"
    if name.startswith("torchvision/"):
        return "torchvision"
    return "timm" if "/" not in name or name.startswith(("timm/", "hf-hub:")) else "transformers"


def _family(library: str) -> ModuleType:
    """The module with a library's `describe`, `build` and `pretrained`. Each is a slow import."""
    with naming_extras("This backbone"):
        return import_module(f"fewfit.backbones.{library}_networks")


def _describe_module(module: nn.Module) -> BackboneSpec:
    own = getattr(module, "pretrained_cfg", {})  # where timm keeps them
    stated = {key: own[key] for key in ("mean", "std") if key in own}
    return BackboneSpec(
        name=type(module).__name__,
        library="custom",
        architecture="custom",
        preprocessing=Preprocessing(size=own.get("input_size", [224])[-1], **stated),
    )


def _from_folder(folder: Path, size: int | None) -> Backbone:
    saved, file = read_spec(folder), inside(folder, WEIGHTS_FILE)
    if saved.library == "custom":
        raise InputError(
            f"{saved.name} is a module of your own, which fewfit cannot build. In Python, create "
            f"it, load {WEIGHTS_FILE} into it, and pass the module itself."
        )
    spec, family = _fed_with(saved, size=size), _family(saved.library)
    if spec.library == "timm" and spec != saved:  # its positions need resampling
        return replace(family.pretrained(spec, spec.name, file), folder=folder)
    network = family.build(spec)
    load_weights(network, file, spec.architecture)
    return Backbone(network.eval(), spec, folder)


def _fed_with(spec: BackboneSpec, **changes: object) -> BackboneSpec:
    given = {key: value for key, value in changes.items() if value is not None}
    try:
        preprocessing = Preprocessing.model_validate(spec.preprocessing.model_dump() | given)
        if min(preprocessing.std) <= 0:
            raise ValueError("a deviation is not above 0")
    except ValueError as error:
        raise InputError(
            f"{spec.name} cannot take {given}. Give a size of 8 to 2048 pixels, and three numbers "
            "each for `mean` and `std`, on a scale of 0 to 1."
        ) from error
    return spec.model_copy(update={"preprocessing": preprocessing})
