"""A whole classifier as one ONNX model: its networks' graphs, and its stages between them."""

import json
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.export_metadata import export_metadata
from fewfit.classifier.rows import EPSILON
from fewfit.classifier.stages import DOUBT_FADE, FAMILIARITY_FADE, Stage
from fewfit.features.exporting import suits_batches
from fewfit.runtime.exported import PRODUCER
from fewfit.runtime.session import INPUT


def build_model(model: Classifier, *, int8: Sequence[bool]) -> onnx.ModelProto:
    """uint8 `image` [batch, size, size, 3] to `probabilities` and `unfamiliarity`.

    `int8` has an entry for each network.
    """
    graph, size, classes = _Graph(count()), model.preprocessing.size, len(model.names)
    networks = [encoder.onnx(each) for encoder, each in zip(model.encoders, int8, strict=True)]
    for encoder, network in zip(model.encoders, networks, strict=True):
        if encoder.size != size:
            _halve_input(network.graph, graph.inner(), size)
    if len(model.stages) == 1 and all(suits_batches(each, size) for each in networks):
        outputs = _add_stages(graph, model.stages, networks, INPUT, [])
    else:  # one image at a time, so that each stops when it can and none affects another
        body = graph.inner()
        one = _add_stages(body, model.stages, networks, "one", [])
        proto = body.proto([_value("one", TensorProto.UINT8, 1, size, size, 3)], one, 1, classes)
        scan = graph.ops(
            "Scan", 2, graph.op("Unsqueeze", INPUT, [1]), body=proto, num_scan_inputs=1
        )
        outputs = [graph.op("Squeeze", each, [1]) for each in scan]
    names = ["probabilities", "unfamiliarity"]
    for output, name in zip(outputs, names, strict=True):
        graph.nodes.append(helper.make_node("Identity", [output], [name]))
    image = _value(INPUT, TensorProto.UINT8, "batch", size, size, 3)
    opsets = {(each.domain, each.version) for part in networks for each in part.opset_import}
    result = helper.make_model(
        graph.proto([image], names, "batch", classes),
        producer_name=PRODUCER,
        ir_version=max(part.ir_version for part in networks),
        opset_imports=[helper.make_opsetid(*opset) for opset in sorted(opsets)],
    )
    stated = {domain or "ai.onnx": version for domain, version in sorted(opsets)}
    entries = export_metadata(model, stated).model_dump(mode="json")
    helper.set_model_props(result, {name: json.dumps(value) for name, value in entries.items()})
    return result


class _Graph:
    def __init__(self, numbers: Iterator[int]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._numbers = numbers  # shared with inner graphs, which see the outer ones' names

    def inner(self) -> "_Graph":
        return _Graph(self._numbers)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, whose inputs are names or values, and return its output's name."""
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, outputs: int, *inputs: Any, **attributes: Any) -> list[str]:
        given = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        names = [f"{kind.lower()}{next(self._numbers)}" for _ in range(outputs)]
        self.nodes.append(helper.make_node(kind, given, names, **attributes))
        return names

    def add_network(self, network: onnx.GraphProto, image: str) -> str:
        prefix = f"network{next(self._numbers)}/"
        onnx.compose.add_prefix_graph(network, prefix, inplace=True)
        self.nodes += [helper.make_node("Identity", [image], [prefix + INPUT]), *network.node]
        self.constants += network.initializer
        return network.output[0].name

    def proto(
        self, inputs: list[Any], outputs: Sequence[str], batch: int | str, classes: int
    ) -> onnx.GraphProto:
        """`outputs` name the probabilities and the unfamiliarity."""
        shapes = zip(outputs, [(batch, classes), (batch,)], strict=True)
        values = [_value(name, TensorProto.FLOAT, *shape) for name, shape in shapes]
        name = f"classifier{next(self._numbers)}"
        return helper.make_graph(self.nodes, name, inputs, values, self.constants)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant{next(self._numbers)}"))
        return self.constants[-1].name


def _halve_input(network: onnx.GraphProto, first: _Graph, size: int) -> None:
    """The arithmetic of `fitted_to`, before a network, which then takes images of `size`."""
    op = first.op
    blocks = op("Reshape", op("Cast", INPUT, to=TensorProto.FLOAT), [-1, 2, size // 2, 2, 3])
    means = op("Floor", op("Add", op("ReduceMean", blocks, [1, 3], keepdims=0), 0.5))
    halved = op("Cast", op("Reshape", means, [-1, size // 2, size // 2, 3]), to=TensorProto.UINT8)
    for node in network.node:
        node.input[:] = [halved if name == INPUT else name for name in node.input]
    for node in reversed(first.nodes):
        network.node.insert(0, node)
    network.initializer.extend(first.constants)
    for side in network.input[0].type.tensor_type.shape.dim[1:3]:
        side.dim_value = size


def _add_stages(
    graph: _Graph,
    stages: Sequence[Stage],
    networks: Sequence[onnx.ModelProto],
    image: str,
    features: list[str],
) -> list[str]:
    """The arithmetic of `Stage.judge` and `combined`. `features` are the earlier networks'."""
    op, (stage, *later) = graph.op, stages
    own = networks[len(features) : stage.networks]
    features = [*features, *(graph.add_network(each.graph, image) for each in own)]
    probabilities, unfamiliarity = _add_head(graph, stage, op("Concat", *features, axis=1))
    if stage.doubt is None:
        return [probabilities, unfamiliarity]
    odds = op("Sub", op("Reciprocal", op("ReduceMax", probabilities, [1], keepdims=0)), 1.0)
    sure = op("Div", op("Sub", DOUBT_FADE, op("Div", odds, stage.doubt)), DOUBT_FADE - 1)
    familiar = op("Sub", 1.0, op("Div", unfamiliarity, FAMILIARITY_FADE))
    say = op("Clip", op("Min", sure, familiar), 0.0, 1.0)

    stop, go_on, shape = graph.inner(), graph.inner(), (1, len(stage.head.bias))
    stopped = [stop.op("Identity", each) for each in (probabilities, unfamiliarity)]
    theirs, their_unfamiliarity = _add_stages(go_on, later, networks, image, features)
    blend = go_on.op("Add", theirs, go_on.op("Mul", say, go_on.op("Sub", probabilities, theirs)))
    return graph.ops(
        "If",
        2,
        op("Less", say, 1.0),
        then_branch=go_on.proto([], [blend, their_unfamiliarity], *shape),
        else_branch=stop.proto([], stopped, *shape),
    )


def _add_head(graph: _Graph, stage: Stage, features: str) -> tuple[str, str]:
    """The arithmetic of `RidgeHead.scores` and `Familiarity.unfamiliarity`."""
    op, head, space, familiarity = graph.op, stage.head, stage.head.space, stage.familiarity
    levels = [part for tap, part in zip(space.taps, space.parts, strict=True) if tap.is_level]

    def unit(rows: str, part: slice) -> str:
        cut = op("Slice", rows, [part.start], [part.stop], [1])
        if part in levels:
            return cut
        return op("Div", cut, op("Sqrt", op("Add", op("ReduceSumSquare", cut, [1]), EPSILON)))

    def units(rows: str, parts: Sequence[slice]) -> str:
        return op("Concat", *(unit(rows, part) for part in parts), axis=1)

    rows = units(op("Mul", op("Sub", features, space.centre), space.scale), space.parts)
    scores = op("Add", op("MatMul", rows, head.weight), head.bias)
    if names := head.names:
        prior = op("Add", op("MatMul", units(features, [names.part]), names.texts), names.offset)
        scores = op("Add", scores, prior)
    cosines = op("MatMul", units(features, familiarity.parts), familiarity.references.T)
    nearest = op("ReduceMax", cosines, [1], keepdims=0)
    probabilities = op("Softmax", op("Mul", scores, float(stage.logit_scale)))
    return probabilities, op("Sub", familiarity.threshold, nearest)


def _value(name: str, kind: int, *shape: int | str | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, shape)
