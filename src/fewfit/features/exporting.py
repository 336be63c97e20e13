"""An encoder's network as one ONNX model that holds its own weights."""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fewfit.runtime.session import Graph

_SMALLEST_PACKED = 4096  # weights; smaller layers save little and are the most fragile
_HALF = ":half"


def suits_batches(network: onnx.ModelProto, size: int) -> bool:
    """If not, it is given one image at a time. int8 scales its activations over all it is given."""
    if any(node.op_type == "DynamicQuantizeMatMul" for node in network.graph.node):
        return False
    return Graph(network.SerializeToString(), "The network").takes_batches(size)


def with_constants(model: onnx.ModelProto, weights: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    """Make constants of the inputs with these names, in place."""
    for each in [each for each in model.graph.input if each.name in weights]:
        model.graph.input.remove(each)
        model.graph.initializer.append(numpy_helper.from_array(weights[each.name], each.name))
    model.ClearField("doc_string")
    return model


def widen(graph: onnx.GraphProto) -> None:
    """A graph of encoder format 1 holds float16 weights, which it casts when it opens."""
    for node in list(graph.node):
        if node.op_type == "Cast" and node.input[0].endswith(_HALF):
            graph.node.remove(node)
    for tensor in graph.initializer:
        if tensor.name.endswith(_HALF):
            weight = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(weight, tensor.name.removesuffix(_HALF)))


def pack_weights(graph: onnx.GraphProto) -> None:
    """Store large weights as int8 with a scale a channel. They are unpacked when the file opens."""
    columns = {node.input[1] for node in graph.node if node.op_type == "MatMul"}
    for tensor in list(graph.initializer):
        weight, name = numpy_helper.to_array(tensor), tensor.name
        large = weight.ndim > 1 and weight.size >= _SMALLEST_PACKED and weight.shape[1] > 1
        if weight.dtype != np.float32 or not large:
            continue
        axes = (0,) if name in columns else tuple(range(1, weight.ndim))
        scale = np.abs(weight).max(axis=axes, keepdims=True).clip(1e-30) / np.float32(127)
        levels = (weight / scale).round().astype(np.int8)
        tensor.CopyFrom(numpy_helper.from_array(levels, f"{name}:levels"))
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}:scale"))
        cast = helper.make_node("Cast", [f"{name}:levels"], [f"{name}:float"], to=TensorProto.FLOAT)
        graph.node.insert(0, helper.make_node("Mul", [f"{name}:float", f"{name}:scale"], [name]))
        graph.node.insert(0, cast)
