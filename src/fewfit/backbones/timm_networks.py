"""Networks from timm, each with its own preprocessing."""

import difflib
import inspect
from pathlib import Path
from typing import Any

import timm
import torch
from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.hub import hub_file, read_config
from fewfit.backbones.spec import BackboneSpec
from fewfit.backbones.storage import misfit, read_weights
from fewfit.errors import InputError, WeightsUnavailableError
from fewfit.images.preprocessing import Preprocessing

# DINOv2 is published at 518 px, which costs eight times as much as 224 px.
_DINOV2_SIZE = 224
_HUB = "hf-hub:"


def describe(name: str, size: int | None) -> BackboneSpec:
    """The spec of a timm name, with the full tag: a bare name may mean other weights later."""
    if name.startswith(_HUB):
        return _describe_repository(name, size)
    config = _config(name.removeprefix("timm/"))
    full_name = f"{config.architecture}.{config.tag}" if config.tag else config.architecture
    return BackboneSpec(
        name=full_name,
        library="timm",
        architecture=full_name,
        preprocessing=_preprocessing(name, config.to_dict(), size),
        licence=config.license or "unknown",
        # LVD-142M holds ImageNet's images too.
        trained_on="imagenet" if _saw_imagenet(config.tag or "") else "unknown",
    )


def _describe_repository(name: str, size: int | None) -> BackboneSpec:
    given = read_config(hub_file(name, name.removeprefix(_HUB), "config.json"))
    if "architecture" not in given:
        raise InputError(f"{name} is not in timm's layout. Try it without {_HUB}")
    config = _config(given["architecture"]).to_dict() | given.get("pretrained_cfg", given)
    return BackboneSpec(
        name=name,
        library="timm",
        architecture=given["architecture"],
        config=given.get("model_args"),
        preprocessing=_preprocessing(given["architecture"], config, size),
        licence=given.get("pretrained_cfg", given).get("license") or "unknown",
        trained_on="imagenet" if _saw_imagenet(name) else "unknown",
    )


def _preprocessing(name: str, config: dict[str, Any], size: int | None) -> Preprocessing:
    return Preprocessing(
        size=size or (_DINOV2_SIZE if "dinov2" in name else config["input_size"][-1]),
        mean=config["mean"],
        std=config["std"],
        interpolation="bilinear" if config["interpolation"] == "bilinear" else "bicubic",
    )


def build(spec: BackboneSpec, **options: Any) -> nn.Module:
    """The network without its classifier; its weights are random unless `options` give some."""
    # create_model's own arguments can name files to load, which a config may not.
    reserved = inspect.signature(timm.create_model).parameters
    options |= {key: value for key, value in (spec.config or {}).items() if key not in reserved}
    if _config(spec.architecture).fixed_input_size:
        options["img_size"] = spec.preprocessing.size
    options["num_classes"] = 0
    return timm.create_model(spec.architecture, **options)


def pretrained(spec: BackboneSpec, source: str, file: Path | None) -> Backbone:
    """The network with its published weights, or with those in `file`."""
    file = file or _published_file(spec)
    unloaded = _seeded(spec)
    weights = read_weights(file, unloaded.state_dict())
    names = set(weights)
    # timm drops the classifier and resamples position embeddings only on its pretrained path.
    overlay = {"state_dict": weights, "custom_load": False}
    try:
        network = _seeded(spec, pretrained=True, pretrained_cfg_overlay=overlay)
    except (RuntimeError, KeyError) as error:
        raise misfit(file, spec.architecture) from error
    # Without the classifier timm loads leniently, and leaves what is missing random. It also
    # renames old checkpoints' keys, so a name that the file lacks is not yet proof of that.
    doubtful = [name for name, _ in network.named_parameters() if name not in names]
    if any(network.get_parameter(name).equal(unloaded.get_parameter(name)) for name in doubtful):
        raise misfit(file, spec.architecture)
    return Backbone(network.eval(), spec)


def _published_file(spec: BackboneSpec) -> Path:
    if spec.name.startswith(_HUB):
        return hub_file(spec.name, spec.name.removeprefix(_HUB), "model.safetensors")
    config = _config(spec.architecture)
    if not config.hf_hub_id:
        raise WeightsUnavailableError(
            f"{spec.name} has no pretrained weights on the hub. Choose another network, "
            f"or pass weights of your own as --backbone {spec.name}=FILE."
        )
    filename = config.hf_hub_filename or "model.safetensors"
    filename = filename.replace("pytorch_model.bin", "model.safetensors")
    return hub_file(spec.name, config.hf_hub_id, filename)


def _seeded(spec: BackboneSpec, **options: Any) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return build(spec, **options)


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
