"""A whole classifier as one ONNX model: its networks' graphs, then the head."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.export_metadata import export_metadata
from fewfit.classifier.space import EPSILON
from fewfit.features.exporting import suits_batches
from fewfit.runtime.exported import PRODUCER
from fewfit.runtime.session import INPUT


def build_model(model: Classifier, *, int8: bool) -> onnx.ModelProto:
    """uint8 `image` [batch, size, size, 3] to `probabilities` and `unfamiliarity`."""
    graph, size = _Graph(), model.preprocessing.size
    parts = [encoder.onnx(int8) for encoder in model.encoders]
    outputs = [
        graph.add_network(part.graph, f"network{number}/", suits_batches(part, size))
        for number, part in enumerate(parts)
    ]
    _add_head(graph, model, graph.op("Concat", *outputs, axis=1))
    proto = helper.make_graph(
        graph.nodes,
        "classifier",
        [_value(INPUT, TensorProto.UINT8, "batch", size, size, 3)],
        [
            _value("probabilities", TensorProto.FLOAT, "batch", len(model.names)),
            _value("unfamiliarity", TensorProto.FLOAT, "batch"),
        ],
        graph.constants,
    )
    opsets = {(each.domain, each.version) for part in parts for each in part.opset_import}
    result = helper.make_model(
        proto,
        producer_name=PRODUCER,
        ir_version=max(part.ir_version for part in parts),
        opset_imports=[helper.make_opsetid(*opset) for opset in sorted(opsets)],
    )
    entries = export_metadata(model).model_dump(mode="json")
    helper.set_model_props(result, {name: json.dumps(value) for name, value in entries.items()})
    return result


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node, whose inputs are names or values, and return its output's name."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        name = name or f"{kind.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def add_network(self, network: onnx.GraphProto, prefix: str, batched: bool) -> str:
        onnx.compose.add_prefix_graph(network, prefix, inplace=True)
        output, width = network.output[0].name, network.output[0].type.tensor_type.shape.dim[1]
        if batched:
            self.op("Identity", INPUT, name=prefix + INPUT)
            self.nodes += network.node
            self.constants += network.initializer
            return output
        network.input[0].type.tensor_type.shape.dim[0].dim_value = 1
        network.output[0].CopyFrom(_value(output, TensorProto.FLOAT, 1, width.dim_value or None))
        each = self.op("Scan", self.op("Unsqueeze", INPUT, [1]), body=network, num_scan_inputs=1)
        return self.op("Squeeze", each, [1])

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name


def _add_head(graph: _Graph, model: Classifier, features: str) -> None:
    """The arithmetic of RidgeHead.scores and Familiarity.unfamiliarity."""
    op, head, space = graph.op, model.head, model.head.space

    def unit(rows: str, part: slice) -> str:
        rows = op("Slice", rows, [part.start], [part.stop], [1])
        return op("Div", rows, op("Sqrt", op("Add", op("ReduceSumSquare", rows, [1]), EPSILON)))

    evened = op("Mul", op("Sub", features, space.centre), space.scale)
    rows = op("Concat", *(unit(evened, part) for part in space.parts), axis=1)
    scores = op("Add", op("MatMul", rows, head.weight), head.bias)
    op("Softmax", op("Mul", scores, model.sharpness), name="probabilities")
    cosines = op("MatMul", unit(features, space.parts[0]), model.familiarity.references.T)
    nearest = op("ReduceMax", cosines, [1], keepdims=0)
    op("Sub", model.familiarity.threshold, nearest, name="unfamiliarity")


def _value(name: str, kind: int, *shape: int | str | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, shape)
