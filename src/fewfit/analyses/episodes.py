"""Encoders and heads on the same episodes: what `fewfit episodes` and the analyses run."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from fewfit.analyses.encoders import Encoders, EncoderUnderTest, numbered, open_encoders, read_split
from fewfit.datasets.benchmarks import Split, load_split
from fewfit.datasets.class_splits import listed
from fewfit.errors import InputError
from fewfit.evaluation.episode_plan import Plan, plan_episodes
from fewfit.evaluation.episode_results import EpisodeResults, Result
from fewfit.evaluation.scoring import score_episodes
from fewfit.hardware import resolve_device
from fewfit.heads import Head, get_head
from fewfit.heads.simpleshot import SimpleShot
from fewfit.progress import log, progress

Heads = str | Head | Sequence[str | Head] | Mapping[str, str | Head]

# Enough to fix a mean feature, at a small part of the cost of the whole base split.
_BASE_MEAN_IMAGES = 1000


def episodes(
    encoders: Encoders,
    data: str | Path | Split,
    *,
    heads: Heads = "prototype",
    split: str = "test",
    benchmark: str | None = None,
    way: int | Sequence[int] | None = None,
    shot: int | Sequence[int] | None = None,
    query: int | None = None,
    episodes: int | None = None,
    dirichlet: float | None = None,
    allow_seen: bool = False,
    seed: int = 0,
    device: str = "auto",
) -> EpisodeResults:
    """Score every encoder with every head, at every way and shot.

    The default is 10,000 episodes of 5 ways, 1 shot and 15 queries, or a benchmark's fixed ones.
    A mapping gives encoders or heads their names. Unless `allow_seen`, a run's base classes are
    refused in the val and test splits, and its validation classes in the test split. Where they
    are let through they are marked.
    """
    device = resolve_device(device)
    named_heads, opened = _open_heads(heads, device), open_encoders(encoders)
    images = data if isinstance(data, Split) else read_split(opened, data, split, benchmark)
    plans = plan_episodes(images, way, shot, query, episodes, dirichlet, seed)
    allow_seen = allow_seen or split in ("train", "all")
    seen = {encoder: _has_seen(encoder, images, allow_seen) for encoder in opened}
    used = np.flatnonzero(np.any([plan.used_rows() for plan in plans], axis=0))
    base = _base_sample(data, images) if any(map(_lacks_centre, named_heads.values())) else None

    results = []
    for encoder in opened:
        features = encoder.embed(images, device, used)
        centre = None if base is None else encoder.embed(base, device).mean(0)
        for name, head in named_heads.items():
            centred = replace(head, centre=centre) if _lacks_centre(head) else head  # type: ignore[type-var]
            marks = bool(head.transductive), encoder.is_contaminated(images), seen[encoder]
            for plan in plans:
                accuracies = _score(centred, name, features, plan)
                results.append(Result(encoder.name, name, plan.way, plan.shot, *marks, accuracies))
    results.sort(key=lambda result: (result.way, result.shot))
    protocol = images.benchmark, images.name, len(images.classes), plans[0].count, plans[0].query
    return EpisodeResults(*protocol, dirichlet, seed, tuple(results))


def _open_heads(heads: Heads, device: str) -> dict[str, Head]:
    if not isinstance(heads, Mapping):
        given: Sequence[Any] = heads if isinstance(heads, list | tuple) else [heads]
        heads = numbered((h if isinstance(h, str) else type(h).__name__, h) for h in given)
    if not heads:
        raise InputError("No head was given. Name one, such as prototype.")
    return {name: _open_head(name, head, device) for name, head in heads.items()}


def _open_head(name: str, head: str | Head, device: str) -> Head:
    if isinstance(head, str):
        return get_head(head)
    if not isinstance(head, Head) or isinstance(head, type):
        raise InputError(
            f"{name} is not a head. Give an object with `transductive`, `fit(support)` and "
            "`score(state, queries)`."
        )
    return copy.deepcopy(head).to(device).eval() if isinstance(head, nn.Module) else head


def _has_seen(encoder: EncoderUnderTest, images: Split, allowed: bool) -> bool:
    if encoder.base_classes is None:
        log.warning(
            "%s has no record of its base classes, so they cannot be checked against these.",
            encoder.name,
        )
    uses = {"was trained on": images.shared_classes(encoder.base_classes or ())}
    if encoder.run and images.name != "val":
        uses["had its checkpoint chosen on"] = images.shared_classes(
            encoder.run.data.validation_classes
        )
    for use, shared in uses.items():
        if shared and not allowed:
            raise InputError(
                f"{encoder.name} {use} {listed(shared)}, so they are not novel classes. Choose "
                "other data, --split or --benchmark, or add --allow-seen to score them anyway."
            )
    return any(uses.values())


def _lacks_centre(head: Head) -> bool:
    return isinstance(head, SimpleShot) and head.centre is None


def _base_sample(data: str | Path | Split, images: Split) -> Split | None:
    """Images from all over the base classes, where the data has such classes apart from these."""
    try:
        if not isinstance(data, Split) and images.name in ("val", "test"):
            base = load_split(Path(data), "train", benchmark=images.benchmark)
            step = -(-len(base) // _BASE_MEAN_IMAGES)
            return replace(base, images=base.images.subset(range(0, len(base.images), step)))
    except InputError:
        pass
    log.info("There are no base classes here, so SimpleShot centres on each episode's support.")
    return None


def _score(head: Head, name: str, features: Tensor, plan: Plan) -> np.ndarray:
    with progress(f"{name}, {plan.way}-way {plan.shot}-shot", plan.count) as advance:
        return np.concatenate([score_episodes(head, features, b, advance) for b in plan.blocks()])
