"""The words for each class, and their embeddings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fewfit.backbones.catalogue import SIGLIP
from fewfit.classifier.names import caption
from fewfit.errors import InputError, WeightsUnavailableError
from fewfit.features.encoder import Encoder
from fewfit.features.text import embed_texts, reads_texts
from fewfit.images.names import class_name
from fewfit.progress import log


def checked_descriptions(
    describe: Mapping[Any, str] | None, names: Sequence[str]
) -> dict[str, str]:
    descriptions = {class_name(name): text for name, text in (describe or {}).items()}
    for name, text in descriptions.items():
        if name not in names:
            raise InputError(f"--describe names {name!r}, which is not one of: {', '.join(names)}.")
        if not (isinstance(text, str) and text.strip()):
            raise InputError(f"--describe gives {name!r} no words. Write {name}=TEXT.")
    return descriptions


def check_described(describe: Mapping[Any, str] | None, encoders: Sequence[Encoder]) -> None:
    if describe and not any(map(reads_texts, encoders)):
        raise InputError(
            f"--describe needs {SIGLIP.title}, which reads words, and this model does not have it. "
            "Leave it out, or fit with the default effort and no limit that rules that network out."
        )


def embed_captions(
    names: Sequence[str],
    descriptions: Mapping[str, str],
    known: Mapping[str, np.ndarray],
    encoders: Sequence[Encoder],
) -> tuple[np.ndarray | None, dict[str, np.ndarray]]:
    """[classes, width], and the same by their words.

    With some `known`, or with the user's own weights, it goes on where the tower is not to be had.
    """
    words = [descriptions.get(name) or caption(name) for name in names]
    captions = {each: known[each] for each in words if each in known}
    try:
        if new := sorted(set(words) - set(captions)):
            captions |= zip(new, embed_texts(new, encoders), strict=True)
    except WeightsUnavailableError as error:
        if not known and any(encoder.name == SIGLIP.name for encoder in encoders):
            raise
        log.warning("New classes are learnt from their images alone. %s", error)
    if not captions:
        return None, captions
    blank = np.zeros_like(next(iter(captions.values())))
    return np.array([captions.get(each, blank) for each in words]), captions
