"""A torch module's skeleton, by torch's own exporter."""

import logging
import warnings
from collections.abc import Sequence

import onnx
import torch
from torch import Tensor, nn

from fewfit.backbones.backbone import Backbone
from fewfit.errors import FewfitError
from fewfit.features.pooling import Pooled, find_taps
from fewfit.features.skeleton import PREFIX, Anatomy, Skeleton
from fewfit.runtime.session import INPUT, OPSET


class TracingError(FewfitError):
    """A network has no faithful ONNX form. The message is the reason alone."""


def anatomy_of(backbone: Backbone) -> Anatomy:
    return Anatomy(
        taps=find_taps(backbone),
        parameters=sum(weight.numel() for weight in backbone.network.parameters()),
        heads=plain_attention(backbone.network),
    )


def trace_backbone(backbone: Backbone) -> Skeleton:
    """From uint8 images to features, for a backbone on the CPU in eval mode."""
    anatomy, size = anatomy_of(backbone), backbone.preprocessing.size
    example = torch.zeros(2, size, size, 3, dtype=torch.uint8)
    return trace(Pooled(backbone, anatomy.taps), example, anatomy)


def trace(module: nn.Module, example: Tensor, anatomy: Anatomy) -> Skeleton:
    """`module.network` holds the weights. `example` is a batch of two, so that its size is free."""
    import onnxscript.optimizer

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module.eval(),
                (example,),
                input_names=[INPUT],
                output_names=["features"],
                dynamic_shapes=({0: torch.export.Dim.AUTO},),
                opset_version=OPSET,
                optimize=False,  # it would fold the weights into the graph
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = error.__cause__ or error
        raise TracingError(f"{type(cause).__name__}: {cause}".splitlines()[0]) from error
    assert program is not None
    graph = program.model.graph
    for name in module.state_dict():
        if name.startswith(PREFIX) and name in graph.initializers:
            weight = graph.initializers.pop(name)
            weight.const_value = None
            graph.inputs.append(weight)
    onnxscript.optimizer.optimize_ir(program.model)
    model = program.model_proto
    if len(example) > 1 and model.graph.output[0].type.tensor_type.shape.dim[0].dim_value:
        return trace(module, example[:1], anatomy)  # it froze the batch's size
    _strip(model.graph)
    model.doc_string = anatomy.model_dump_json()
    return Skeleton(model.SerializeToString())


def plain_attention(network: nn.Module) -> dict[str, int]:
    """The heads of each of timm's attention modules that has no norms, gates or rotations."""
    found = {}
    for name, module in network.named_modules():
        idle = (nn.Identity, nn.Dropout)
        parts = {name for name, part in module.named_children() if not isinstance(part, idle)}
        is_timm = type(module).__module__ == "timm.layers.attention"
        if is_timm and type(module).__name__ == "Attention" and parts == {"qkv", "proj"}:
            found[name] = int(module.num_heads)
    return found


def _strip(graph: onnx.GraphProto) -> None:
    """The exporter's notes are most of its output, and hold this machine's paths."""
    graph.ClearField("value_info")
    parts: Sequence = [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
    for node in graph.node:
        node.ClearField("name")
    for end in (graph.input[0], *graph.output):
        batch = end.type.tensor_type.shape.dim[0]
        if batch.dim_param:
            batch.dim_param = "batch"
