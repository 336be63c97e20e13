"""Backbones on disk: a JSON spec beside safetensors weights."""

import zipfile
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.packing import unpack
from fewfit.backbones.spec import SPEC_FILE, WEIGHTS_FILE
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


def load_weights(network: nn.Module, file: Path, architecture: str) -> None:
    try:
        network.load_state_dict(read_weights(file, network.state_dict()))
    except RuntimeError as error:
        raise misfit(file, architecture) from error


def misfit(file: Path, architecture: str) -> InputError:
    return InputError(
        f"The weights in {file} do not fit {architecture}. "
        "Name the architecture that they were saved from."
    )


def read_weights(file: Path, names: Collection[str] = ()) -> dict[str, Tensor]:
    """A state dict from safetensors, or from a torch checkpoint without running its code.

    A wrapper, as in Lightning, saves its network under a prefix: the one before most of `names`.
    """
    try:
        weights = _safetensors(file) if file.suffix == ".safetensors" else _checkpoint(file)
    except Exception as error:  # unpickling can raise anything
        raise InputError(
            f"{file} is missing, damaged or not a file of weights. "
            "Give a .safetensors file, or a state dict saved by torch.save."
        ) from error
    prefixes = Counter(
        key[:start]
        for key in weights
        for start in range(len(key))
        if key[start - 1 : start] in ("", ".") and key[start:] in names
    )
    prefix = max(prefixes, key=prefixes.__getitem__, default="")
    return {key.removeprefix(prefix): weights[key] for key in weights if key.startswith(prefix)}


def _safetensors(file: Path) -> dict[str, Tensor]:
    weights = safetensors.torch.load_file(file)
    if all(tensor.dtype != torch.int8 for tensor in weights.values()):
        return weights
    packed = {name: tensor.numpy() for name, tensor in weights.items()}
    return {name: torch.from_numpy(weight) for name, weight in unpack(packed).items()}


class _Ignored:
    """Takes the place of any other class in a checkpoint, such as a run's settings."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def _checkpoint(file: Path) -> dict[str, Tensor]:
    others = get_unsafe_globals_in_checkpoint(file) if zipfile.is_zipfile(file) else []
    with safe_globals([(_Ignored, name) for name in others]):
        saved = torch.load(file, map_location="cpu", weights_only=True)
    saved = next((saved[key] for key in ("state_dict", "model", "module") if key in saved), saved)
    weights = {name: value for name, value in saved.items() if isinstance(value, Tensor)}
    if not weights:
        raise ValueError("it holds no tensor")
    return weights
