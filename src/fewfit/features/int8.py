"""A skeleton rewritten for ONNX Runtime's int8 and fused kernels."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fewfit.backbones.packing import ROTATION, SCALE
from fewfit.features.skeleton import PREFIX, Skeleton

_BLOCK = re.compile(r"\b(?:blocks|layers?)\.(\d+)\.")  # as timm and transformers name them
_CONTRIB = "com.microsoft"
_CONSTANTS = {
    "int8:rotation": ROTATION,
    "int8:groups": np.array([-1, len(ROTATION)]),
    "int8:last": np.array([-1]),
    "int8:tiny": np.array(1e-6, np.float32),
}


@dataclass(frozen=True)
class _Linear:
    weight: str  # its name in the state dict
    input: str
    output: str
    bias: str


def eligible(skeleton: Skeleton, *, first_block: bool = False) -> list[str]:
    """The weights to keep as int8: none, unless they are most of the network.

    The first block can be fragile: DINOv2's magnifies rounding on flat backgrounds a hundredfold.
    """
    shapes = skeleton.shapes
    names = {layer.weight for layer in _linear_layers(skeleton.model().graph)}
    names = {name for name in names if _BLOCK.search(name) and shapes[name][1] % len(ROTATION) == 0}
    if sum(math.prod(shapes[name]) for name in names) < 0.6 * skeleton.anatomy.parameters:
        return []
    return sorted(name for name in names if first_block or "0" not in _BLOCK.findall(name))


def rewritten(skeleton: Skeleton, as_int8: Collection[str]) -> onnx.ModelProto:
    """The nodes that it replaces stay in the graph, unread, until it is bound to its weights."""
    model = skeleton.model()
    graph, new = model.graph, {}
    layers = {layer.weight: layer for layer in _linear_layers(graph)}
    for layer in _linear_layers(graph):
        if layer.weight in as_int8:
            new[layer.output] = _product(layer)
    for name, heads in skeleton.anatomy.heads.items():
        qkv, proj = layers.get(f"{name}.qkv.weight"), layers.get(f"{name}.proj.weight")
        if qkv and proj:
            parts = [f"{proj.input}:{part}" for part in "qkv"]
            new[proj.input] = [
                helper.make_node("Split", [qkv.output], parts, axis=-1, num_outputs=3),
                helper.make_node(
                    "MultiHeadAttention", parts, [proj.input], domain=_CONTRIB, num_heads=heads
                ),
            ]
    nodes = [each for node in graph.node for each in new.get(node.output[0], [node])]
    graph.ClearField("node")
    graph.node.extend(nodes)
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in _CONSTANTS.items())
    model.opset_import.append(helper.make_opsetid(_CONTRIB, 1))
    return model


def _linear_layers(graph: onnx.GraphProto) -> Iterator[_Linear]:
    """Each product with a transposed weight, together with the bias that follows it."""
    makers = {name: node for node in graph.node for name in node.output}
    biased = {
        node.input[0]: node
        for node in graph.node
        if node.op_type == "Add" and node.input[1].endswith(".bias")
    }
    for node in graph.node:
        turn = makers.get(node.input[1]) if node.op_type == "MatMul" else None
        if turn and turn.op_type == "Transpose" and turn.input[0].startswith(PREFIX):
            add = biased.get(node.output[0])
            yield _Linear(
                weight=turn.input[0].removeprefix(PREFIX),
                input=node.input[0],
                output=(add or node).output[0],
                bias=add.input[1] if add else "",
            )


def _product(layer: _Linear) -> list[onnx.NodeProto]:
    nodes: list[onnx.NodeProto] = []

    def op(kind: str, *inputs: str, **attributes: str) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"{layer.output}:{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    turned = op("MatMul", op("Reshape", layer.input, "int8:groups"), "int8:rotation")
    rows = op("Reshape", turned, op("Shape", layer.input))
    weights = op("Transpose", layer.weight), layer.weight + SCALE
    # The operator has one scale for all tokens, and a few tokens hold huge values.
    peaks = op("Add", op("ReduceMax", op("Abs", rows), "int8:last"), "int8:tiny")
    product = op("DynamicQuantizeMatMul", op("Div", rows, peaks), *weights, domain=_CONTRIB)
    product = op("Mul", product, peaks)
    if layer.bias:
        op("Add", product, layer.bias)
    nodes[-1].output[0] = layer.output
    return nodes
