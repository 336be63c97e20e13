"""Running a head over many episodes of inputs that are already computed."""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewfit.errors import InputError
from fewfit.evaluation.episodes import Episodes
from fewfit.heads import Head, Support
from fewfit.heads.geometry import namespace
from fewfit.heads.protocol import is_ours
from fewfit.heads.prototype import EuclideanPrototype, Prototype

# Values in one batch of episodes. A processor is fastest when they stay in its cache.
_CPU_BATCH_VALUES = 2**20
_ACCELERATOR_BATCH_VALUES = 2**26


def runs_on_numpy(head: Head) -> bool:
    """These spare the seconds that importing torch takes. A subclass may need it."""
    return type(head) is EuclideanPrototype or (
        type(head) is Prototype and isinstance(head.scale, int | float)
    )


@contextmanager
def seeded_for(head: Head, seed: int) -> Iterator[None]:
    """Fix the random numbers that a head may draw. The caller's own go on afterwards."""
    if is_ours(head):  # These draw none, and some run without torch.
        yield
        return
    import torch

    of_python, of_numpy = random.getstate(), np.random.get_state()
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(gpus, device_type="cuda"):
        for set_seed in (torch.manual_seed, random.seed, np.random.seed):
            set_seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(of_python)
            np.random.set_state(of_numpy)


def head_logits(head: Head, support: Support, queries: Any) -> Any:
    """[episodes, queries, way]. A head that is not ours might mix episodes, so it sees one."""
    if len(queries) > 1 and not is_ours(head):
        each = zip(support.features.split(1), support.labels.split(1), strict=True)
        supports = [Support(features, labels, support.way) for features, labels in each]
        logits = [head_logits(head, *pair) for pair in zip(supports, queries.split(1), strict=True)]
        return namespace(queries).cat(logits)
    found, shape = head.score(head.fit(support), queries), (*queries.shape[:2], support.way)
    if not (is_ours(head) or hasattr(found, "detach")):
        gave = "None" if found is None else f"a {type(found).__name__}"
    elif found.shape != shape:
        gave = f"the shape {tuple(found.shape)}"
    else:
        return found
    raise InputError(
        f"{type(head).__name__}.score gave {gave}. It must return a tensor "
        f"[episodes, queries, way], here {shape}."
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
    support = Support(rows(episodes.support), labels, episodes.way)
    return head_logits(head, support, rows(episodes.query))


def logit_values(head: Head, table: Any, episodes: Episodes) -> np.ndarray:
    """`episode_logits` of what `as_table` gave, as an array."""
    on_numpy = isinstance(table, np.ndarray)
    with nullcontext() if on_numpy else namespace(table).no_grad():
        logits = episode_logits(head, table, episodes)
    return logits if on_numpy else logits.detach().float().cpu().numpy()


def score_episodes(
    head: Head, features: Any, episodes: Episodes, advance: Callable[[int], None] | None = None
) -> NDArray[np.float64]:
    """The accuracy of each episode, in 0..1, computed on the features' device.

    `features` is an array, a tensor or an ImageTable, with a row for each image.
    """
    table = as_table(head, features)
    samples = episodes.support.shape[1] + episodes.query.shape[1]
    budget = _CPU_BATCH_VALUES if str(table.device) == "cpu" else _ACCELERATOR_BATCH_VALUES
    batch = max(1, budget // (samples * max(samples, math.prod(table.shape[1:]))))
    accuracies = np.empty(len(episodes))
    for start in range(0, len(episodes), batch):
        part = episodes[start : start + batch]
        values = logit_values(head, table, part)
        if np.isnan(values).any():
            raise InputError(f"{type(head).__name__}.score gave NaN. Check it, and the features.")
        accuracies[start : start + batch] = (values.argmax(2) == part.query_labels).mean(1)
        if advance:
            advance(len(part))
    return accuracies


def as_table(head: Head, features: Any) -> Any:
    """The features in the library that the head runs on."""
    if isinstance(features, np.ndarray) and runs_on_numpy(head):
        return features.astype(np.float32, copy=False)
    import torch

    is_array = isinstance(features, np.ndarray | torch.Tensor)
    return torch.as_tensor(features, dtype=torch.float32) if is_array else features
