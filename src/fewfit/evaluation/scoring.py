"""Running a head over many episodes of features that are already computed."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewfit.errors import InputError
from fewfit.evaluation.episodes import Episodes
from fewfit.heads import Head, Support

# Values in one batch of episodes. A processor is fastest when they stay in its cache.
_CPU_BATCH_VALUES = 2**20
_ACCELERATOR_BATCH_VALUES = 2**26


def episode_logits(head: Head, features: Tensor, episodes: Episodes) -> Tensor:
    """Features [images, width] to logits [episodes, queries, way], keeping gradients."""

    def rows(indices: NDArray[np.int64]) -> Tensor:
        flat = torch.as_tensor(indices, device=features.device).flatten()
        return features.index_select(0, flat).unflatten(0, indices.shape)

    labels = torch.as_tensor(episodes.support_labels, device=features.device)
    state = head.fit(Support(rows(episodes.support), labels, episodes.way))
    return head.score(state, rows(episodes.query))


@torch.no_grad()
def score_episodes(
    head: Head,
    features: Tensor | NDArray[np.floating],
    episodes: Episodes,
    advance: Callable[[int], None] | None = None,
) -> NDArray[np.float64]:
    """The accuracy of each episode, in 0..1, computed on the features' device."""
    table = torch.as_tensor(features, dtype=torch.float32)
    samples = episodes.support.shape[1] + episodes.query.shape[1]
    budget = _CPU_BATCH_VALUES if table.is_cpu else _ACCELERATOR_BATCH_VALUES
    batch = max(1, budget // (samples * max(samples, table.shape[1])))
    accuracies = np.empty(len(episodes))
    for start in range(0, len(episodes), batch):
        part = episodes[start : start + batch]
        logits = episode_logits(head, table, part)
        if logits.shape != (*part.query.shape, part.way):
            raise InputError(
                f"{type(head).__name__}.score gave the shape {tuple(logits.shape)}. It must give "
                f"[episodes, queries, way], here {(*part.query.shape, part.way)}."
            )
        values = logits.float().cpu().numpy()
        if np.isnan(values).any():
            raise InputError(f"{type(head).__name__}.score gave NaN. Check it, and the features.")
        accuracies[start : start + batch] = (values.argmax(2) == part.query_labels).mean(1)
        if advance:
            advance(len(part))
    return accuracies
