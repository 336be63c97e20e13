"""A graph's weights in 16 bits, where that loses nothing. They are cast back when it opens."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_HALF = ":half"


def halved(data: bytes) -> bytes:
    model = onnx.load_from_string(data)
    for tensor in model.graph.initializer:
        weight, name = numpy_helper.to_array(tensor), tensor.name
        if weight.dtype != np.float32 or weight.ndim < 2:
            continue
        with np.errstate(over="ignore"):
            half = weight.astype(np.float16)
        if np.array_equal(half, weight):
            tensor.CopyFrom(numpy_helper.from_array(half, name + _HALF))
            cast = helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    return model.SerializeToString()


def widen(graph: onnx.GraphProto) -> None:
    """Undo `halved`."""
    for node in list(graph.node):
        if node.op_type == "Cast" and node.input[0].endswith(_HALF):
            graph.node.remove(node)
    for tensor in graph.initializer:
        if tensor.name.endswith(_HALF):
            weight = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(weight, tensor.name.removesuffix(_HALF)))
