"""Running a head over many episodes of inputs that are already computed."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewfit.errors import InputError
from fewfit.evaluation.episodes import Episodes
from fewfit.heads import Head, Support
from fewfit.heads.geometry import namespace
from fewfit.heads.prototype import EuclideanPrototype, Prototype

# Values in one batch of episodes. A processor is fastest when they stay in its cache.
_CPU_BATCH_VALUES = 2**20
_ACCELERATOR_BATCH_VALUES = 2**26


def runs_on_numpy(head: Head) -> bool:
    """These spare the seconds that importing torch takes. A subclass may need it."""
    return type(head) is EuclideanPrototype or (
        type(head) is Prototype and isinstance(head.scale, int | float)
    )


def episode_logits(head: Head, features: Any, episodes: Episodes) -> Any:
    """Features [images, ...] to logits [episodes, queries, way], keeping gradients."""
    library = namespace(features)

    def rows(indices: NDArray[np.int64]) -> Any:
        if not hasattr(features, "index_select"):
            return features[indices]
        flat = library.asarray(indices, device=features.device).flatten()
        return features.index_select(0, flat).unflatten(0, indices.shape)

    labels = library.asarray(episodes.support_labels, device=features.device)
    state = head.fit(Support(rows(episodes.support), labels, episodes.way))
    return head.score(state, rows(episodes.query))


def score_episodes(
    head: Head, features: Any, episodes: Episodes, advance: Callable[[int], None] | None = None
) -> NDArray[np.float64]:
    """The accuracy of each episode, in 0..1, computed on the features' device.

    `features` is an array, a tensor or an ImageTable, with a row for each image.
    """
    table = _as_table(head, features)
    on_numpy = isinstance(table, np.ndarray)
    samples = episodes.support.shape[1] + episodes.query.shape[1]
    budget = _CPU_BATCH_VALUES if str(table.device) == "cpu" else _ACCELERATOR_BATCH_VALUES
    batch = max(1, budget // (samples * max(samples, math.prod(table.shape[1:]))))
    accuracies = np.empty(len(episodes))
    for start in range(0, len(episodes), batch):
        part = episodes[start : start + batch]
        with nullcontext() if on_numpy else namespace(table).no_grad():
            logits = episode_logits(head, table, part)
        if logits.shape != (*part.query.shape, part.way):
            raise InputError(
                f"{type(head).__name__}.score gave the shape {tuple(logits.shape)}. It must give "
                f"[episodes, queries, way], here {(*part.query.shape, part.way)}."
            )
        values = logits if on_numpy else logits.detach().float().cpu().numpy()
        if np.isnan(values).any():
            raise InputError(f"{type(head).__name__}.score gave NaN. Check it, and the features.")
        accuracies[start : start + batch] = (values.argmax(2) == part.query_labels).mean(1)
        if advance:
            advance(len(part))
    return accuracies


def _as_table(head: Head, features: Any) -> Any:
    if isinstance(features, np.ndarray) and runs_on_numpy(head):
        return features.astype(np.float32, copy=False)
    import torch

    is_array = isinstance(features, np.ndarray | torch.Tensor)
    return torch.as_tensor(features, dtype=torch.float32) if is_array else features
