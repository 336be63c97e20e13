"""Which networks read a folder, and the words that they understand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.names import caption
from fewfit.errors import InputError
from fewfit.features.encoder import Encoder
from fewfit.features.text import embed_texts, reads_texts
from fewfit.fitting import efforts
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.scaling import learn_scale
from fewfit.images.sources import Source

_MOST_MEASURED = 300  # files whose values set the range of deep images


@dataclass(frozen=True)
class Networks:
    small: Encoder
    open_large: Callable[[], Sequence[Encoder]] | None  # it may take a download
    preprocessing: Preprocessing
    device: str


def networks_for(
    files: Sequence[Source], effort: str = "balanced", backbone: Any = None, device: str = "auto"
) -> Networks:
    """Those that `fit` takes, so that it finds their features in the cache."""
    if effort not in ("fast", "balanced"):
        raise InputError(f"Unknown effort {effort!r}. Use fast or balanced.")
    if backbone:
        named = list(backbone) if isinstance(backbone, list | tuple) else [backbone]
        encoders = efforts.named_networks(named, efforts.Limits(), device, "auto", None)
        first, (small, open_large) = encoders[0], _by_size(encoders)
    else:
        first = small = efforts.MOBILE.encoder("auto")
        open_large = None if effort == "fast" else _usual_large
    scale = learn_scale(files[:: len(files) // _MOST_MEASURED + 1])
    preprocessing = first.record.spec.preprocessing.model_copy(update={"crop": None})
    return Networks(small, open_large, preprocessing.with_scale(scale), device)


def networks_of(model: Classifier, _files: Sequence[Source]) -> Networks:
    return Networks(*_by_size(model.encoders), model.preprocessing, model.device)


def split_features(encoders: Sequence[Encoder], features: np.ndarray) -> list[np.ndarray]:
    """A model's features, [images, width], as the small network's and the large ones'."""
    small, _ = _by_size(encoders)
    is_small = np.concatenate([np.full(each.width, each is small) for each in encoders])
    return [features[:, is_small], features[:, ~is_small]]


def text_columns(encoders: Sequence[Encoder]) -> slice:
    """Where these networks' features compare with texts; empty if nowhere."""
    start = 0
    for encoder in encoders:
        if reads_texts(encoder):
            return slice(start, start + encoder.record.taps[0].width)
        start += encoder.width
    return slice(0, 0)


def describe_names(names: Sequence[str], encoders: Sequence[Encoder] = ()) -> np.ndarray:
    """[names, width], each of length 1."""
    return embed_texts([caption(name) for name in names], encoders)


def texts_of(model: Classifier) -> dict[str, np.ndarray]:
    """Those that a model has kept, by class. They need no download."""
    descriptions = model.settings.get("descriptions", {})
    words = {name: descriptions.get(name) or caption(name) for name in model.names}
    return {name: model.captions[text] for name, text in words.items() if text in model.captions}


def _usual_large() -> list[Encoder]:
    return [network.encoder("auto") for network in (efforts.CAPTIONED, efforts.BASE)]


def _by_size(encoders: Sequence[Encoder]) -> tuple[Encoder, Callable[[], list[Encoder]] | None]:
    small = min(encoders, key=lambda encoder: encoder.record.parameters)
    large = [encoder for encoder in encoders if encoder is not small]
    return small, large.copy if large else None
