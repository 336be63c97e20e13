"""A backbone as an ONNX graph, kept only if it gives the network's own answers."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageDraw

from fewfit.backbones.backbone import Backbone, normalise
from fewfit.features import int8
from fewfit.features.pooling import Pooled
from fewfit.features.taps import Tap
from fewfit.progress import log
from fewfit.runtime.session import INPUT, Graph

OPSET = 20
_MIN_COSINE = {False: 0.9999, True: 0.98}  # by whether the graph is int8


def trace(backbone: Backbone, taps: Sequence[Tap], *, as_int8: bool) -> bytes | None:
    """The graph from uint8 images to features, or None if the network has no faithful one."""
    pixels = _probes(backbone.preprocessing.size)
    with torch.no_grad():
        expected = Pooled(backbone, taps).eval()(torch.from_numpy(pixels)).numpy()
    try:
        images = normalise(torch.from_numpy(pixels), backbone.preprocessing)
        network = int8.rewritten(backbone.network, images) if as_int8 else backbone.network
        pooled = Pooled(Backbone(network, backbone.spec), taps).eval()
        # Weights with BatchNorm folded in would not fit 16 bits. ONNX Runtime folds it on opening.
        normalised = any(isinstance(layer, torch.nn.BatchNorm2d) for layer in pooled.modules())
        data = _export(pooled, pixels[:1], folded=as_int8 or not normalised)
        graph = Graph(data, backbone.name)
        found = np.stack([graph.run(image, alone=True)[0] for image in pixels])
    except Exception as error:  # the exporter's failures share no type
        log.debug("%s has no ONNX graph: %s", backbone.name, error)
        return None
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
    return data if ((found * expected).sum(1) >= _MIN_COSINE[as_int8] * lengths).all() else None


def _export(network: Pooled, pixels: np.ndarray, *, folded: bool) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The tracing exporter takes a second or two, which a first `fit` has to wait for.
        torch.onnx.export(
            network,
            (torch.from_numpy(pixels),),
            file,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=["features"],
            dynamic_axes={INPUT: {0: "batch"}, "features": {0: "batch"}},
            opset_version=OPSET,
            do_constant_folding=folded,
            dynamo=False,
        )
    return file.getvalue()


def _probes(size: int) -> np.ndarray:
    """A colourful picture, and a drawing on a flat ground, where int8 does worst."""
    blotches = np.random.default_rng(0).integers(0, 256, (7, 7, 3), np.uint8)
    drawing = Image.new("RGB", (size, size), "white")
    box = (size // 4, size // 4, 3 * size // 4, 2 * size // 3)
    ImageDraw.Draw(drawing).arc(box, 30, 320, "black", max(1, size // 40))
    colourful = Image.fromarray(blotches).resize((size, size), Image.Resampling.BICUBIC)
    return np.stack([np.asarray(colourful), np.asarray(drawing)])
