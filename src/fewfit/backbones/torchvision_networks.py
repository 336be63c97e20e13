"""Networks from torchvision, with their first published weights, for those that timm lacks."""

import re
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

import torch
from torch import Tensor, nn
from torchvision import models

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.spec import BackboneSpec
from fewfit.backbones.storage import misfit, read_weights
from fewfit.errors import InputError, WeightsUnavailableError
from fewfit.images.preprocessing import Preprocessing
from fewfit.progress import log
from fewfit.requesting import answered

# These have side classifiers, and expect pixels in ±1. torchvision converts to that range inside
# the network, by a flag that is not saved with the weights; here the preprocessing does it.
_INCEPTIONS = ("googlenet", "inception_v3")
_SIDE_CLASSIFIERS = ("aux1.", "aux2.", "AuxLogits.")
_USUAL_MOMENTUM = 0.1


def describe(name: str, size: int | None) -> BackboneSpec:
    name = name.removeprefix("torchvision/")
    weights = _published(name)
    own, least = weights.transforms(), weights.meta["min_size"][0]
    if size and size < least:
        raise InputError(f"torchvision/{name} needs images of {least} pixels. Raise --size.")
    mean, std = ((0.5,) * 3,) * 2 if name in _INCEPTIONS else (own.mean, own.std)
    return BackboneSpec(
        name=f"torchvision/{name}",
        library="torchvision",
        architecture=name,
        preprocessing=Preprocessing(
            size=size or own.crop_size[0], mean=mean, std=std, interpolation=own.interpolation.value
        ),
        licence=weights.meta.get("license", "unknown"),
        trained_on="imagenet",
    )


def build(spec: BackboneSpec) -> nn.Module:
    """The network without its last layer, with random weights."""
    return _build(spec)[0]


def pretrained(spec: BackboneSpec, source: str, file: Path | None) -> Backbone:
    """The network with its published weights, or with those in `file`."""
    file = file or _weights_file(spec.name, _published(spec.architecture).url)
    network, last = _build(spec)
    weights: dict[str, Tensor] = {
        # DenseNet was published when a layer's name could hold a dot.
        re.sub(r"(denselayer\d+\.(?:norm|conv))\.([12])", r"\1\2", name): tensor
        for name, tensor in read_weights(file, network.state_dict()).items()
        if not name.startswith((f"{last}.", *_SIDE_CLASSIFIERS))
    }
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise misfit(file, spec.name.partition("=")[0]) from error
    return Backbone(network.eval(), spec)


class _MnasNet(models.MNASNet):
    """torchvision's class refuses weights that lack a version, which only a pickle can hold."""

    _load_from_state_dict = nn.Module._load_from_state_dict


def _build(spec: BackboneSpec) -> tuple[nn.Module, str]:
    """The network, and the name of the layer that was taken out."""
    name = spec.architecture
    _published(name)
    options = {"aux_logits": False, "init_weights": False} if name in _INCEPTIONS else {}
    network = models.get_model(name, **options)
    if isinstance(network, models.SqueezeNet):
        network.classifier = nn.AdaptiveAvgPool2d(1)
        return network, "classifier"
    if isinstance(network, models.MNASNet):
        network.__class__ = _MnasNet
        # At torchvision's 0.0003 the running statistics would not follow a short fine-tuning.
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = _USUAL_MOMENTUM
    last = [path for path, layer in network.named_modules() if isinstance(layer, nn.Linear)][-1]
    network.set_submodule(last, nn.Identity())
    return network, last


def _published(name: str) -> Any:
    if name not in models.list_models(models):
        raise InputError(
            f"torchvision has no classifier named {name!r}. "
            "Give one such as torchvision/alexnet, or a timm name."
        )
    return next(iter(models.get_model_weights(name)))


def _weights_file(name: str, url: str) -> Path:
    """The file in torchvision's own cache, downloaded and checked against its hash if absent."""
    path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    if path.is_file():
        return path
    digest = torch.hub.HASH_REGEX.search(path.name)
    try:
        # Torch's download has no timeout.
        answered(lambda seconds: urlopen(Request(url, method="HEAD"), timeout=seconds)).close()
        log.info("Downloading the weights of %s", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(url, str(path), digest and digest[1], progress=False)
    except Exception as error:
        raise WeightsUnavailableError(
            f"The weights of {name} are not cached and cannot be downloaded "
            f"({error}). Connect to the network once. "
            f"To work offline, fetch {url} elsewhere and pass --backbone {name}=FILE."
        ) from error
    return path
