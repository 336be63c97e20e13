"""Transformers rewritten for ONNX Runtime's int8 and fused kernels."""

import copy
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from fewfit.backbones.packing import quantise

# An input whose range is this many times a typical token's spread leaves it too few levels.
_UNEVEN = 80


def eligible(network: nn.Module) -> list[str]:
    """The linear layers to run in int8: none, unless they hold most of the weights.

    The first block is left out. In DINOv2 it magnifies rounding on flat backgrounds a hundredfold.
    """
    linear = {name: layer for name, layer in network.named_modules() if type(layer) is nn.Linear}
    blocks = {name: layer for name, layer in linear.items() if "blocks." in name}
    weights = sum(layer.weight.numel() for layer in blocks.values())
    if weights < 0.6 * sum(weight.numel() for weight in network.parameters()):
        return []
    return [name for name in blocks if "blocks.0." not in name]


@torch.no_grad()
def rewritten(network: nn.Module, probes: Tensor) -> nn.Module:
    """A copy that exports to int8 products. Only its ONNX graph is meant to be run."""
    network, names = copy.deepcopy(network), eligible(network)
    uneven = _with_outlying_tokens(network, names, probes)
    for block in list(network.modules()):
        if type(block).__name__ == "Block" and "timm.models.vision_transformer" in str(type(block)):
            _fuse(block)
    for name in names:
        network.set_submodule(name, _Int8Linear(network.get_submodule(name), name in uneven))
    return network


def _with_outlying_tokens(network: nn.Module, names: list[str], probes: Tensor) -> set[str]:
    """Larger transformers park huge values in a few tokens, at the input of a few layers."""
    found = set()

    def watch(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        if inputs[0].max() - inputs[0].min() > _UNEVEN * inputs[0].std(dim=-1).median():
            found.add(name)

    with ExitStack() as hooks:
        for name in names:
            layer = network.get_submodule(name)
            hooks.enter_context(layer.register_forward_pre_hook(partial(watch, name)))
        network(probes)
    return found


def _fuse(block: Any) -> None:
    """Fold a timm block's layer scales into its weights, and make its attention one operator."""
    for name, layer in (("ls1", block.attn.proj), ("ls2", block.mlp.fc2)):
        gamma = getattr(getattr(block, name), "gamma", None)
        if gamma is not None and layer.bias is not None:
            layer.weight *= gamma[:, None]
            layer.bias *= gamma
            setattr(block, name, nn.Identity())
    extras = (nn.Identity, nn.Dropout)
    plain = {name for name, part in block.attn.named_children() if not isinstance(part, extras)}
    if type(block.attn).__name__ == "Attention" and plain == {"qkv", "proj"}:
        block.attn = _FusedAttention(block.attn)


class _Int8Linear(nn.Module):
    def __init__(self, layer: Any, by_token: bool) -> None:
        super().__init__()
        self.by_token = by_token
        levels, scale = quantise(layer.weight)
        self.levels = nn.Buffer(levels.T.contiguous())
        self.scale = nn.Buffer(scale)
        self.zero = nn.Buffer(torch.zeros_like(scale, dtype=torch.int8))
        self.bias = nn.Buffer(torch.zeros_like(scale) if layer.bias is None else layer.bias.data)

    def forward(self, inputs: Tensor) -> Tensor:
        weights = (self.levels, self.scale, self.zero)
        if not self.by_token:
            return _Int8Product.apply(inputs, *weights, self.bias)
        peaks = inputs.abs().amax(dim=-1, keepdim=True) + 1e-6
        return _Int8Product.apply(inputs / peaks, *weights) * peaks + self.bias


class _FusedAttention(nn.Module):
    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.qkv, self.proj, self.heads = attention.qkv, attention.proj, attention.num_heads
        self.width = attention.proj.in_features

    def forward(self, tokens: Tensor, *_: Any, **__: Any) -> Tensor:
        return self.proj(_Attend.apply(*self.qkv(tokens).split(self.width, dim=-1), self.heads))


# Tracing needs only the shapes of these two; ONNX Runtime supplies the arithmetic.
class _Int8Product(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, inputs: Tensor, *weights: Tensor) -> Tensor:
        return inputs[..., :1] + weights[-1]

    @staticmethod
    def symbolic(graph: Any, inputs: Any, *weights: Any) -> Any:
        product = graph.op("com.microsoft::DynamicQuantizeMatMul", inputs, *weights)
        sizes = [*inputs.type().varyingSizes()[:-1], weights[-1].type().sizes()[0]]
        return product.setType(inputs.type().with_sizes(sizes))


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
        return value.clone()

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, heads: int) -> Any:
        name = "com.microsoft::MultiHeadAttention"
        return graph.op(name, query, key, value, num_heads_i=heads).setType(value.type())
