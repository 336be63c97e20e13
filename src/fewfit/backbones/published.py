"""The usual networks' published weights under timm's names, converted with NumPy alone."""

import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors import SafetensorError, safe_open

from fewfit.backbones.catalogue import SIGLIP
from fewfit.backbones.hub import hub_file
from fewfit.errors import InputError

# From timm's names to transformers', applied in this order.
_SIGLIP_NAMES = {
    "attn_pool.latent": "head.probe",
    "attn_pool.proj": "head.attention.out_proj",
    "attn_pool.norm": "head.layernorm",
    "attn_pool": "head",
    "attn.proj": "self_attn.out_proj",
    ".norm": ".layer_norm",
    "/norm.": "/post_layernorm.",
    "blocks": "encoder.layers",
    "patch_embed.proj": "embeddings.patch_embedding",
    "pos_embed": "embeddings.position_embedding.weight",
}


def published_file(name: str) -> Path:
    return hub_file(name, name if "/" in name else f"timm/{name}", "model.safetensors")


def published_weights(
    name: str,
    shapes: Mapping[str, tuple[int, ...]],
    file: Path | None = None,
    tower: str = "vision_model",
) -> Iterator[tuple[str, np.ndarray]]:
    """The float32 weights with these names and shapes, one at a time, from the hub or `file`."""
    file = file or published_file(name)
    try:
        with safe_open(file, "numpy") as opened:
            read: Callable[[str], np.ndarray] = opened.get_tensor
            for key, shape in shapes.items():
                weight = _from_siglip(read, tower, key) if name == SIGLIP.name else read(key)
                if key == "pos_embed":
                    weight = _resampled(weight.reshape(-1, shape[2]), shape[1])
                yield key, weight.astype(np.float32, copy=False).reshape(shape)
    except (SafetensorError, OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{file} is missing, damaged, or does not hold the weights of {name} ({error})."
        ) from error


def _from_siglip(read: Callable[[str], np.ndarray], tower: str, key: str) -> np.ndarray:
    path = f"/{key}"
    for ours, theirs in _SIGLIP_NAMES.items():
        path = path.replace(ours, theirs)
    path = f"{tower}.{path[1:]}"
    path = path.replace("text_model.post_layernorm", "text_model.final_layer_norm")
    if "attn.qkv" in path:
        return np.concatenate(
            [read(path.replace("attn.qkv", f"self_attn.{x}_proj")) for x in "qkv"]
        )
    if key.startswith(("attn_pool.q.", "attn_pool.kv.")):
        whole = read(f"{tower}.head.attention.in_proj_{key.rpartition('.')[2]}")
        return np.split(whole, [len(whole) // 3])[".kv." in key]
    return read(path)


def _resampled(positions: np.ndarray, count: int) -> np.ndarray:
    """[tokens, width] for another square grid, as timm does it: bicubic, with antialiasing."""
    old, new = math.isqrt(len(positions)), math.isqrt(count)
    if old == new:
        return positions
    identity = Image.fromarray(np.eye(old, dtype=np.float32))
    mixing = np.asarray(identity.resize((old, new), Image.Resampling.BICUBIC))  # [new, old]
    leading, grid = np.split(positions, [len(positions) - old**2])
    return np.concatenate([leading, np.kron(mixing, mixing) @ grid])
