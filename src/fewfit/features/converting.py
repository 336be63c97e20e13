"""A torch network as an Encoder, whose graph is kept only if it gives the network's answers."""

import copy

import numpy as np
import torch
from PIL import Image, ImageDraw

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.packing import unpack
from fewfit.errors import InputError
from fewfit.features import int8
from fewfit.features.assembling import assemble
from fewfit.features.encoder import Encoder
from fewfit.features.pooling import Pooled
from fewfit.features.skeleton import Skeleton
from fewfit.features.tracing import TracingError, anatomy_of, trace_backbone
from fewfit.progress import log

# By precision. Sound graphs reach 0.99999 and 0.999; a wrong one is far below either.
_MIN_COSINE = {"float32": 0.9999, "bfloat16": 0.9999, "int8": 0.98}


def compile_encoder(
    backbone: Backbone,
    precision: str = "auto",
    skeleton: Skeleton | None = None,
    random: np.random.Generator | None = None,
) -> Encoder:
    """Under `auto`, a transformer runs in int8 if that is faithful; all else runs in float32."""
    spec = backbone.spec
    ours = Backbone(copy.deepcopy(backbone.network).cpu().float().eval(), spec)
    weights = [(name, tensor.numpy().copy()) for name, tensor in ours.network.state_dict().items()]
    try:
        skeleton = skeleton or trace_backbone(ours)
        if layers := int8.eligible(skeleton) if precision in ("auto", "int8") else []:
            encoder = assemble(spec, skeleton, weights, precision, layers, random)
            if not (fault := _unfaithful(encoder, ours)):
                return encoder
            log.warning("%s does not run in int8: %s.", spec.name, fault)
        encoder = assemble(spec, skeleton, weights, precision)
        if fault := _unfaithful(encoder, ours):
            raise TracingError(fault)
    except TracingError as error:
        if spec.library == "custom":
            raise InputError(
                f"{spec.name} cannot be traced to ONNX, which is how a model keeps a module of "
                f"your own ({error}). Make sure that torch.onnx.export(module, ...) works."
            ) from error
        log.warning(
            "%s cannot be compiled to ONNX (%s). The model will need torch to run, and cannot be "
            "exported. The next fit tries again.", spec.name, error,
        )  # fmt: skip
        return assemble(spec, anatomy_of(ours), weights, precision)
    return encoder


def recompiled(encoder: Encoder, tuned: Backbone, seed: int) -> Encoder:
    """The encoder with the weights of its tuned backbone."""
    precision = encoder.record.precision.replace("int8", "auto")
    return compile_encoder(tuned, precision, encoder.skeleton, np.random.default_rng(seed))


def _unfaithful(encoder: Encoder, backbone: Backbone) -> str:
    """Why the graph is no good, if so. `backbone` is left with the encoder's rounded weights."""
    pixels = probes(backbone.preprocessing.size)
    weights = {name: torch.tensor(weight) for name, weight in unpack(encoder.weights()).items()}
    backbone.network.load_state_dict(weights)
    with torch.no_grad():
        expected = Pooled(backbone, encoder.record.taps)(torch.from_numpy(pixels))
    try:
        graph = encoder.graph()
        found = np.stack([graph.run(image, alone=True)[0] for image in pixels])
    except Exception as error:  # ONNX Runtime's errors share no type
        return str(error).splitlines()[0]
    cosine = float(torch.cosine_similarity(torch.from_numpy(found), expected).min())
    faithful = cosine >= _MIN_COSINE[encoder.record.precision]
    return "" if faithful else f"its features have a cosine of {cosine:.4f} with torch's"


def probes(size: int) -> np.ndarray:
    """A colourful picture, and a drawing on a flat ground, where int8 does worst."""
    blotches = np.random.default_rng(0).integers(0, 256, (7, 7, 3), np.uint8)
    drawing = Image.new("RGB", (size, size), "white")
    box = (size // 4, size // 4, 3 * size // 4, 2 * size // 3)
    ImageDraw.Draw(drawing).arc(box, 30, 320, "black", max(1, size // 40))
    colourful = Image.fromarray(blotches).resize((size, size), Image.Resampling.BICUBIC)
    return np.stack([np.asarray(colourful), np.asarray(drawing)])
