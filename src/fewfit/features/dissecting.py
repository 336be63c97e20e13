"""Finding, in an encoder's graph, where places are pooled into features."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import onnx
from onnx import helper

from fewfit.features.taps import Tap
from fewfit.runtime.session import INPUT

_MEANS = ("ReduceMean", "GlobalAveragePool")
_FLOAT = onnx.TensorProto.FLOAT


@dataclass(frozen=True)
class Dissection:
    """Names of tensors. The output comes from the last step that mixes places, through a tail."""

    maps: tuple[str, ...]  # the one that each inner tap pools
    # A mean's input; attention weights and values; or queries, keys and values for `heads`.
    mixed_from: tuple[str, ...]
    heads: int
    mixed: str
    bypasses: tuple[str, ...]  # what the tail reads besides: a transformer's residual stream
    body: onnx.ModelProto  # gives the features, and then each of `tensors`
    tail: onnx.ModelProto

    @property
    def tensors(self) -> list[str]:
        return list(dict.fromkeys((*self.maps, *self.mixed_from, self.mixed, *self.bypasses)))


def dissect(model: onnx.ModelProto, taps: Sequence[Tap]) -> Dissection | None:
    """None for a network that ends in neither a mean nor attention. `model` becomes the body."""
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    features = graph.output[0].name
    parts = list(makers[features].input) if len(taps) > 1 else [features]
    before = _leading_to(graph, parts[0])
    mixers = (*_MEANS, "Softmax", "MultiHeadAttention")
    mixer = next((node for node in reversed(before) if node.op_type in mixers), None)
    if mixer is None or len(parts) != len(taps):
        return None
    mixed_from, mixed = tuple(mixer.input[: 1 if mixer.op_type in _MEANS else 3]), mixer.output[0]
    if mixer.op_type == "Softmax":
        for node in before:  # on to the weighted values, with their heads joined again
            if node.input[:1] == [mixed] and node.op_type == "MatMul" and len(mixed_from) == 1:
                mixed_from, mixed = tuple(node.input), node.output[0]
            elif node.input[:1] == [mixed] and node.op_type in ("Transpose", "Reshape"):
                mixed = node.output[0]
    maps = []
    for tap, name in zip(taps[1:], parts[1:], strict=True):
        while makers[name].op_type not in (_MEANS if tap.pooling == "mean" else ("Sub",)):
            name = makers[name].input[0]
        maps.append(makers[name].input[0])
    ends = _computed_from(graph, INPUT) - _computed_from(graph, mixed) | {mixed}
    nodes = _leading_to(graph, parts[0], ends)
    bypasses = sorted({name for node in nodes for name in node.input} & ends - {mixed, INPUT})
    heads = next((each.i for each in mixer.attribute if each.name == "num_heads"), 0)
    tail = _submodel(model, nodes, [mixed, *bypasses], parts[0])
    found = Dissection(tuple(maps), mixed_from, heads, mixed, tuple(bypasses), model, tail)
    graph.output.extend(helper.make_tensor_value_info(name, _FLOAT, None) for name in found.tensors)
    return found


def _leading_to(
    graph: onnx.GraphProto, name: str, ends: Collection[str] = ()
) -> list[onnx.NodeProto]:
    """The nodes that a tensor needs, in order, if `ends` are given."""
    needed, nodes = {name}, []
    for node in reversed(graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(each for each in node.input if each and each not in ends)
            nodes.append(node)
    return nodes[::-1]


def _computed_from(graph: onnx.GraphProto, name: str) -> set[str]:
    """The tensors that depend on one's values, and not only on its shape."""
    found = {name}
    for node in graph.node:
        if node.op_type != "Shape" and not found.isdisjoint(node.input):
            found.update(node.output)
    return found


def _submodel(
    model: onnx.ModelProto, nodes: list[onnx.NodeProto], inputs: list[str], output: str
) -> onnx.ModelProto:
    """It also takes the images, from which a graph reads the size of its batch."""
    read = {name for node in nodes for name in node.input}
    given = [helper.make_tensor_value_info(name, _FLOAT, None) for name in inputs]
    images = helper.make_tensor_value_info(INPUT, onnx.TensorProto.UINT8, None)
    graph = helper.make_graph(
        nodes,
        "tail",
        [*given, images],
        [helper.make_tensor_value_info(output, _FLOAT, None)],
        [tensor for tensor in model.graph.initializer if tensor.name in read],
    )
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
