"""A backbone's own output for many images: what episodes and probes are scored on."""

from collections.abc import Sequence

import numpy as np

from fewfit.backbones.backbone import Backbone
from fewfit.features.pooling import Pooled
from fewfit.features.reading import read_all
from fewfit.features.torch_engine import TorchEngine
from fewfit.hardware import prefers_bfloat16, resolve_device
from fewfit.images.sources import Source
from fewfit.progress import progress

# On a CPU, activations of about this many input pixels stay in its cache.
_CPU_PIXELS, _GPU_PIXELS = 4 * 224**2, 128 * 224**2


def embed(backbone: Backbone, sources: Sequence[Source], *, device: str = "auto") -> np.ndarray:
    """float32 [images, width], through the feature cache. An unreadable image is an error."""
    features = np.empty((len(sources), backbone.width), np.float32)
    engine = _engine(backbone, device, f"{backbone.fingerprint()} output")
    description = f"Embedding with {backbone.name}"
    for row, image in enumerate(read_all([engine], backbone.preprocessing, sources, description)):
        features[row] = image.features
    return features


def embed_pixels(backbone: Backbone, pixels: np.ndarray, *, device: str = "auto") -> np.ndarray:
    """uint8 [images, size, size, 3] to float32 [images, width], with no cache."""
    features = np.empty((len(pixels), backbone.width), np.float32)
    engine = _engine(backbone, device)
    step = 8 * engine.batch
    with progress(f"Embedding with {backbone.name}", len(pixels)) as advance:
        for start in range(0, len(pixels), step):
            rows = engine(pixels[start : start + step])
            features[start : start + step] = rows
            advance(len(rows))
    return features


def _engine(backbone: Backbone, device: str, fingerprint: str = "") -> TorchEngine:
    device = resolve_device(device)
    pixels = _CPU_PIXELS if device == "cpu" else _GPU_PIXELS
    batch = min(2048, max(1, pixels // backbone.preprocessing.size**2))
    network = Pooled(backbone, taps=())
    return TorchEngine(network, fingerprint, device, bfloat16=prefers_bfloat16(device), batch=batch)
