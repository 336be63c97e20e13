"""Networks from timm, each with its own preprocessing."""

import difflib
from pathlib import Path
from typing import Any

import timm
import torch
from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.hub import weights_file
from fewfit.backbones.spec import BackboneSpec
from fewfit.backbones.storage import read_weights
from fewfit.errors import InputError, WeightsUnavailableError
from fewfit.images.preprocessing import Preprocessing

# DINOv2 is published at 518 px, which costs eight times as much as 224 px.
_DINOV2_SIZE = 224


def describe(name: str, size: int | None) -> BackboneSpec:
    """The spec of a timm name, with the full tag: a bare name may mean other weights later."""
    config = _config(name)
    full_name = f"{config.architecture}.{config.tag}" if config.tag else config.architecture
    own_size = _DINOV2_SIZE if "dinov2" in name else config.input_size[-1]
    return BackboneSpec(
        name=full_name,
        library="timm",
        architecture=full_name,
        preprocessing=Preprocessing(
            size=size or own_size,
            mean=config.mean,
            std=config.std,
            interpolation="bilinear" if config.interpolation == "bilinear" else "bicubic",
        ),
        licence=config.license or "unknown",
        # LVD-142M holds ImageNet's images too.
        trained_on="imagenet" if _saw_imagenet(config.tag or "") else "unknown",
    )


def build(spec: BackboneSpec, **options: Any) -> nn.Module:
    """The network without its classifier; its weights are random unless `options` give some."""
    if _config(spec.architecture).fixed_input_size:
        options["img_size"] = spec.preprocessing.size
    return timm.create_model(spec.architecture, num_classes=0, **options)


def pretrained(spec: BackboneSpec, file: Path | None = None) -> Backbone:
    """The network with its published weights, or with those in `file`."""
    config = _config(spec.architecture)
    if file is None:
        if not config.hf_hub_id:
            raise WeightsUnavailableError(
                f"{spec.name} has no pretrained weights on the hub. Choose another network, "
                f"or pass weights of your own as --backbone {spec.name}=FILE."
            )
        filename = config.hf_hub_filename or "model.safetensors"
        file = weights_file(spec.name, config.hf_hub_id, _as_safetensors(filename))
    weights = read_weights(file)
    names = set(weights)
    # timm drops the classifier and resamples position embeddings only on its pretrained path.
    overlay = {"state_dict": weights, "custom_load": False}
    misfit = InputError(
        f"The weights in {file} do not fit {spec.architecture}. "
        "Name the architecture that they were saved from."
    )
    try:
        network = _seeded(spec, pretrained=True, pretrained_cfg_overlay=overlay)
    except (RuntimeError, KeyError) as error:
        raise misfit from error
    # Without the classifier timm loads leniently, and leaves what is missing random. It also
    # renames old checkpoints' keys, so a name that the file lacks is not yet proof of that.
    if doubtful := [name for name, _ in network.named_parameters() if name not in names]:
        unloaded = _seeded(spec)
        if any(network.get_parameter(n).equal(unloaded.get_parameter(n)) for n in doubtful):
            raise misfit
    return Backbone(network.eval(), spec)


def _seeded(spec: BackboneSpec, **options: Any) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return build(spec, **options)


def _as_safetensors(filename: str) -> str:
    return filename.replace("pytorch_model.bin", "model.safetensors")


def _saw_imagenet(tag: str) -> bool:
    marks = ("in1k", "in12k", "in21k", "in22k", "lvd", "dino", "mae")
    return any(mark in tag for mark in marks)


def _config(name: str) -> Any:
    try:
        config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None:
        close = difflib.get_close_matches(name, timm.list_pretrained(), n=3)
        hint = f"Did you mean {' or '.join(close)}? " if close else ""
        raise InputError(
            f"Unknown backbone {name!r}. {hint}Give a timm name, a run's folder, "
            "or local weights as ARCHITECTURE=FILE."
        )
    return config
