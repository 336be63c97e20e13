"""Networks in transformers' layout, from the hub or a folder. No code of theirs is ever run."""

import math
from pathlib import Path
from typing import Any

import transformers
from torch import Tensor, nn

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.hub import hub_file, read_config
from fewfit.backbones.spec import BackboneSpec
from fewfit.backbones.storage import load_weights
from fewfit.errors import InputError
from fewfit.images.preprocessing import Preprocessing

_PILLOW_BILINEAR = 2


class VisionModel(nn.Module):
    """A transformers model with timm's calls, by which features are read at several depths."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = getattr(model, "vision_model", model)
        # A classifier's checkpoint has no weights for this layer, which would stay random.
        if hasattr(getattr(self.model, "pooler", None), "dense"):
            self.model.pooler = None

    def forward(self, images: Tensor) -> Tensor:
        return _output(self.model(pixel_values=images))

    def forward_intermediates(
        self, images: Tensor, indices: list[int] | None, **_: Any
    ) -> tuple[Tensor, list[Tensor]]:
        found = self.model(pixel_values=images, output_hidden_states=True)
        states = found.hidden_states[1:]  # the first is the input's embedding
        return _output(found), [_as_map(states[n]) for n in indices or range(len(states))]

    def forward_head(self, output: Tensor) -> Tensor:
        return output


def describe(name: str, size: int | None) -> BackboneSpec:
    config = read_config(_file(name, "config.json"))
    if config.get("model_type") not in transformers.CONFIG_MAPPING:
        hint = f" Try hf-hub:{name}." if "architecture" in config else ""
        raise InputError(f"{name} is no network that transformers itself can build.{hint}")
    given = read_config(_file(name, "preprocessor_config.json"))
    own = given.get("crop_size") or given.get("size") or 224
    return BackboneSpec(
        name=Path(name).resolve().name if Path(name).is_dir() else name,
        library="transformers",
        architecture=config["model_type"],
        config=_plain(config),
        preprocessing=Preprocessing(
            size=size or (min(filter(None, own.values())) if isinstance(own, dict) else own),
            interpolation="bilinear" if given.get("resample") == _PILLOW_BILINEAR else "bicubic",
            **{key: given[f"image_{key}"] for key in ("mean", "std") if f"image_{key}" in given},
        ),
    )


def build(spec: BackboneSpec) -> nn.Module:
    return VisionModel(transformers.AutoModel.from_config(_config(spec), trust_remote_code=False))


def pretrained(spec: BackboneSpec, source: str, file: Path | None) -> Backbone:
    """The network with its published weights, or with those in `file`."""
    if file:
        network = build(spec)
        load_weights(network.get_submodule("model"), file, spec.name)
        return Backbone(network.eval(), spec)
    transformers.logging.set_verbosity_error()  # it would list the classifier that is left out
    transformers.logging.disable_progress_bar()
    model, report = transformers.AutoModel.from_pretrained(
        _file(source, "model.safetensors").parent,
        config=_config(spec),
        dtype="float32",
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if model.main_input_name != "pixel_values" and not hasattr(model, "vision_model"):
        raise InputError(f"{spec.name} does not take images. Choose a vision network.")
    if lacking := [key for key in report["missing_keys"] if "pooler.dense" not in key]:
        raise InputError(f"The weights of {spec.name} lack {lacking[0]}. Choose another network.")
    return Backbone(VisionModel(model).eval(), spec)


def _config(spec: BackboneSpec) -> Any:
    return transformers.AutoConfig.for_model(**_plain(spec.config or {}))


def _plain(config: dict[str, Any]) -> dict[str, Any]:
    """Without the entries that can name code to fetch, or the folder that it was trained in."""
    return {
        key: _plain(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not (key.startswith("_") or key == "auto_map" or key.endswith("_implementation"))
    }


def _file(name: str, filename: str) -> Path:
    return Path(name, filename) if Path(name).is_dir() else hub_file(name, name, filename)


def _output(found: Any) -> Tensor:
    pooled = getattr(found, "pooler_output", None)
    return found.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)


def _as_map(state: Tensor) -> Tensor:
    """[images, channels, h, w]. Of tokens, the patches come last."""
    if state.ndim == 4:
        return state
    side = math.isqrt(state.shape[1])
    patches = nn.functional.layer_norm(state[:, -(side**2) :], state.shape[2:])
    return patches.transpose(1, 2).unflatten(2, (side, side))
