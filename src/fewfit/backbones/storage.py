"""Backbones on disk: a JSON spec beside safetensors weights."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.packing import unpack
from fewfit.backbones.spec import SPEC_FILE, WEIGHTS_FILE, read_spec  # noqa: F401
from fewfit.errors import InputError
from fewfit.files import replacing_file


def save_backbone(backbone: Backbone, folder: Path) -> None:
    """Write the two files into `folder`."""
    weights = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in backbone.network.state_dict().items()
    }
    with replacing_file(folder / WEIGHTS_FILE) as staged:
        staged.write_bytes(safetensors.torch.save(weights))
    with replacing_file(folder / SPEC_FILE) as staged:
        staged.write_bytes(backbone.spec.as_file())


def read_weights(file: Path) -> dict[str, Tensor]:
    """A state dict from safetensors, or from a torch checkpoint without running its code."""
    try:
        if file.suffix == ".safetensors":
            weights = safetensors.torch.load_file(file)
            if all(tensor.dtype != torch.int8 for tensor in weights.values()):
                return weights
            packed = {name: tensor.numpy() for name, tensor in weights.items()}
            return {name: torch.from_numpy(weight) for name, weight in unpack(packed).items()}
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
