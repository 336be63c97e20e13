"""A model keeps its matrices as float16, so a file that visitors download need not double them."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_SMALLEST = 1024  # weights; under it, the added node takes much of what is saved


def store_as_halves(graph: onnx.GraphProto) -> None:
    """Store as float16 each constant that loses nothing by it. Opening the file widens it."""
    for node in graph.node:
        for inner in node.attribute:
            if inner.type == onnx.AttributeProto.GRAPH:
                store_as_halves(inner.g)
    for tensor in graph.initializer:
        if tensor.data_type != TensorProto.FLOAT or np.prod(tensor.dims) < _SMALLEST:
            continue
        weight, name = numpy_helper.to_array(tensor), tensor.name
        with np.errstate(over="ignore"):
            half = weight.astype(np.float16)
        if np.array_equal(half, weight):
            tensor.CopyFrom(numpy_helper.from_array(half, f"{name}:half"))
            cast = helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT)
            graph.node.insert(0, cast)
