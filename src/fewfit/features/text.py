"""SigLIP 2's text tower: words to vectors that compare with that network's output for images."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import safe_open

from fewfit.backbones.catalogue import SIGLIP
from fewfit.backbones.hub import hub_file
from fewfit.backbones.packing import pack
from fewfit.backbones.published import published_file, published_weights
from fewfit.errors import WeightsUnavailableError
from fewfit.features.cache import FeatureCache
from fewfit.features.encoder import Encoder
from fewfit.progress import progress
from fewfit.runtime.batching import threaded
from fewfit.runtime.session import Graph

# The published model's: its logits are this many times the cosine, less a constant.
LOGIT_SCALE = 112.67
SKELETON = "siglip2-text"
# It attends to its padding, so a short text cannot be run as fewer tokens.
TOKENS, WIDTH = 64, 768
_KEY = f"{SIGLIP.name} text 1 "
_TABLE, _VOCABULARY = "text_model.embeddings.token_embedding.weight", "tokenizer.model"


def reads_texts(encoder: Encoder) -> bool:
    """Whether the encoder's first tap compares with `embed_texts`."""
    return encoder.name.partition("=")[0] == SIGLIP.name


def embed_texts(texts: Sequence[str], encoders: Sequence[Encoder] = ()) -> np.ndarray:
    """float32 [texts, 768], each of length 1. A text costs 0.09 core seconds, the first time.

    The tower is the published one, unless one of `encoders` has just come from a file that has it.
    """
    file = next((each.source for each in encoders if reads_texts(each)), None)
    key = f"{_KEY}{file.resolve().as_uri()} {file.stat().st_mtime_ns} " if file else _KEY
    texts = [text.lower() for text in texts]  # as it was trained
    with closing(FeatureCache()) as stored:
        known = {text: stored.get(key + text) for text in texts}
        if new := [text for text, vector in known.items() if vector is None]:
            with progress("Reading the names", len(new)) as advance:
                for text, vector in zip(new, threaded(_tower(file), new), strict=True):
                    known[text] = vector
                    stored.put(key + text, vector)
                    advance(1)
    return np.array([known[text] for text in texts], np.float32).reshape(-1, WIDTH)


def _tower_files(file: Path | None) -> tuple[Path, Path]:
    """The weights and the vocabulary."""
    if file is None:
        return published_file(SIGLIP.name), hub_file(SIGLIP.name, SIGLIP.name, _VOCABULARY)
    with safe_open(file, "numpy") as weights:
        if _TABLE not in weights.keys():  # noqa: SIM118, since it is no dict
            raise WeightsUnavailableError(f"{file} has no text tower.")
    if (beside := file.with_name(_VOCABULARY)).is_file():
        return file, beside
    try:
        return file, hub_file(SIGLIP.name, SIGLIP.name, _VOCABULARY)
    except WeightsUnavailableError as error:
        raise WeightsUnavailableError(
            f"To read the classes' names, put {_VOCABULARY} of {SIGLIP.name} beside {file}."
        ) from error


@cache
def _tower(given: Path | None) -> Callable[[str], np.ndarray]:
    from sentencepiece import SentencePieceProcessor

    from fewfit.features import int8
    from fewfit.features.skeleton import Skeleton, bind, shipped_file

    file, vocabulary = _tower_files(given)
    tokenizer = SentencePieceProcessor(str(vocabulary))
    skeleton = Skeleton(shipped_file(SKELETON).read_bytes())

    def load() -> tuple[bytes, dict[str, np.ndarray]]:
        as_int8 = int8.eligible(skeleton)
        packed = pack(published_weights(SIGLIP.name, skeleton.shapes, file, "text_model"), as_int8)
        model, _ = bind(int8.rewritten(skeleton, as_int8), packed)
        return model.SerializeToString(), packed

    graph = Graph(load, "SigLIP 2's text tower")

    def embed(text: str) -> np.ndarray:
        ids = [*tokenizer.encode(text)[: TOKENS - 1], tokenizer.eos_id()]
        ids += [tokenizer.pad_id()] * (TOKENS - len(ids))
        with safe_open(file, "numpy") as weights:  # the table is 786 MB: read only these rows
            table = weights.get_slice(_TABLE)
            tokens = np.concatenate([table[number : number + 1] for number in ids])
            tokens += weights.get_tensor("text_model.embeddings.position_embedding.weight")
        (vector,) = graph.run(tokens)
        return vector / np.linalg.norm(vector)

    return embed
