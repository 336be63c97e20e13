"""Backbones on disk: a JSON spec beside safetensors weights."""

import json
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from pydantic import ValidationError
from torch import Tensor

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.packing import unpack
from fewfit.backbones.spec import SPEC_FILE, WEIGHTS_FILE, BackboneSpec
from fewfit.errors import InputError
from fewfit.files import inside, read_versioned, replacing_file

FORMAT = 1


def save_backbone(
    backbone: Backbone, folder: Path, packed: Mapping[str, Tensor] | None = None
) -> None:
    """Write the two files into `folder`, with the network's weights or their `packed` form."""
    weights = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in (packed or backbone.network.state_dict()).items()
    }
    with replacing_file(folder / WEIGHTS_FILE) as staged:
        staged.write_bytes(safetensors.torch.save(weights))
    with replacing_file(folder / SPEC_FILE) as staged:
        record = {"format": FORMAT, **backbone.spec.model_dump()}
        staged.write_text(json.dumps(record, indent=2), encoding="utf-8")


def read_spec(folder: Path) -> BackboneSpec:
    record = read_versioned(inside(folder, SPEC_FILE), FORMAT)
    try:
        return BackboneSpec.model_validate(record)
    except ValidationError as error:
        raise InputError(f"{folder / SPEC_FILE} is damaged. Restore it from a copy.") from error


def read_weights(file: Path) -> dict[str, Tensor]:
    """A state dict from safetensors, or from a torch checkpoint without running its code."""
    try:
        if file.suffix == ".safetensors":
            return unpack(safetensors.torch.load_file(file))
        saved = torch.load(file, map_location="cpu", weights_only=True)
        weights = next(
            (saved[key] for key in ("state_dict", "model", "module") if key in saved), saved
        )
        return {name.removeprefix("module."): tensor for name, tensor in weights.items()}
    except Exception as error:
        raise InputError(
            f"{file} is missing, damaged or not a file of weights. "
            "Give a .safetensors file, or a state dict saved by torch.save."
        ) from error
