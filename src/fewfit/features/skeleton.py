"""A network's arithmetic without its weights: an ONNX graph that takes them as further inputs.

Those of the usual networks ship in the package, so that they run without torch.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from pydantic import BaseModel

from fewfit.backbones.spec import WEIGHTS_FILE
from fewfit.features.taps import Tap

# A weight's input has this before its name in the network's state dict.
PREFIX = "network."


class Anatomy(BaseModel):
    """What only the torch module could tell."""

    taps: tuple[Tap, ...]
    parameters: int
    # The number of heads of each module that is plain attention between a `qkv` and a `proj`.
    heads: dict[str, int]


@dataclass(frozen=True)
class Skeleton:
    data: bytes

    def model(self) -> onnx.ModelProto:
        """A copy to change."""
        return onnx.load_from_string(self.data)

    @property
    def anatomy(self) -> Anatomy:
        return Anatomy.model_validate_json(self.model().doc_string)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the weights that it takes."""
        return {
            each.name.removeprefix(PREFIX): tuple(
                side.dim_value for side in each.type.tensor_type.shape.dim
            )
            for each in self.model().graph.input
            if each.name.startswith(PREFIX)
        }


def shipped_file(name: str) -> Path:
    return Path(__file__).parent / "skeletons" / f"{name.rpartition('/')[2]}.onnx"


def bind(
    model: onnx.ModelProto, weights: Mapping[str, np.ndarray]
) -> tuple[onnx.ModelProto, list[str]]:
    """Make a skeleton refer to the stored tensors, in place. Also names those it never reads."""
    graph = model.graph
    for each in [each for each in graph.input if each.name.startswith(PREFIX)]:
        graph.input.remove(each)
        stored, kind = each.name.removeprefix(PREFIX), each.type.tensor_type.elem_type
        graph.node.insert(0, helper.make_node("Cast", [stored], [each.name], to=kind))
    read = _prune(graph)
    for name in sorted(read & weights.keys()):
        kind = helper.np_dtype_to_tensor_dtype(weights[name].dtype)
        tensor = graph.initializer.add(name=name, data_type=kind, dims=weights[name].shape)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=WEIGHTS_FILE)
    model.ClearField("doc_string")
    return model, sorted(weights.keys() - read)


def fill(model: onnx.ModelProto, weights: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    """Put the stored tensors that a bound graph refers to into it, in place."""
    for tensor in model.graph.initializer:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))
    return model


def _prune(graph: onnx.GraphProto) -> set[str]:
    """Drop what no output depends on, and give the names that are still read."""
    needed, kept = {each.name for each in graph.output}, []
    for node in reversed(graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(_reads(node))
            kept.append(node)
    constants = [tensor for tensor in graph.initializer if tensor.name in needed]
    graph.ClearField("node")
    graph.node.extend(reversed(kept))
    graph.ClearField("initializer")
    graph.initializer.extend(constants)
    return needed


def _reads(node: onnx.NodeProto) -> Iterable[str]:
    """A branch or a loop also reads names from outside itself."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads(inner)
