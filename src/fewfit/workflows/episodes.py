"""`fewfit episodes`: embed a split once for each encoder, then score heads on the same episodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fewfit.analyses.encoders import EncoderUnderTest, open_encoders
from fewfit.analyses.heads import OWN, Heads, HeadUnderTest, assign_heads, centred, lacks_centre
from fewfit.analyses.splits import base_sample, has_seen, read_split
from fewfit.datasets.benchmarks import Split
from fewfit.evaluation.episode_leaks import leaks
from fewfit.evaluation.episode_plan import Plan, plan_episodes
from fewfit.evaluation.episode_results import EpisodeResults, Result
from fewfit.evaluation.scoring import score_episodes, seeded_for
from fewfit.hardware import resolve_device
from fewfit.heads.lookup import import_beside
from fewfit.heads.protocol import what_it_reads
from fewfit.progress import log, progress
from fewfit.report.episode_tables import leak_note

if TYPE_CHECKING:
    from fewfit.analyses.encoders import Encoders


def episodes(
    encoders: Encoders,
    data: str | Path | Split,
    *,
    heads: Heads = OWN,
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
    """Score every encoder with every head in few-shot episodes, at every way and shot.

    Args:
        encoders: A network's name, a run or a module; a list of them; or a mapping that names them.
        data: A benchmark's name, or a folder of images.
        heads: One head or several, likewise. The default is the head that a run was meta-trained
            through, or else prototypes.
        split: `train`, `val`, `test` or `all`.
        benchmark: The benchmark whose split of the classes to use on a folder.
        way: Classes in an episode; 5 unless the benchmark fixes its episodes.
        shot: Support images of each class; likewise 1.
        query: Queries of each class; likewise 15.
        episodes: How many; likewise 10,000.
        dirichlet: Draw the classes' shares of the queries with this concentration.
        allow_seen: Let through, and mark, classes that a run has seen. Otherwise its base classes
            are refused in the val and test splits, and its validation classes in the test split.
        seed: Fixes the episodes, which all encoders and heads share, and a head's random numbers.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
    """
    device, opened = resolve_device(device), open_encoders(encoders)
    images = data if isinstance(data, Split) else read_split(opened, data, split, benchmark)
    allowed = allow_seen or split in ("train", "all")
    seen = {encoder: has_seen(encoder, images, allowed=allowed) for encoder in opened}
    assigned = assign_heads(heads, opened, images, device, seed)
    plans = plan_episodes(images, way, shot, query, episodes, dirichlet, seed)
    needs_base = any(lacks_centre(one.head) for own in assigned.values() for one in own.values())
    base = base_sample(data, images) if needs_base else None
    results = [
        result
        for encoder, own in assigned.items()
        for result in _score(encoder, own, plans, base, seen[encoder], device)
    ]
    for name in dict.fromkeys(result.head for result in results if result.leaks):
        log.warning("%s", leak_note(name))  # CSV has no place for the table's notes.
    results.sort(key=lambda result: (result.way, result.shot))
    protocol = images.benchmark, images.name, len(images.classes), plans[0].count, plans[0].query
    return EpisodeResults(*protocol, dirichlet, seed, tuple(results))


def _score(
    encoder: EncoderUnderTest,
    heads: dict[str, HeadUnderTest],
    plans: list[Plan],
    base: Split | None,
    seen: bool,
    device: str,
) -> Iterator[Result]:
    images = plans[0].split
    used = np.flatnonzero(np.any([plan.used_rows() for plan in plans], axis=0))
    embedded = cache(partial(encoder.embed, images, device, used))
    centre = None if base is None else encoder.embed(base, device).mean(0)
    for name, tested in heads.items():
        table, head = embedded(what_it_reads(tested.head)), centred(tested.head, centre)
        import_beside(head)
        for plan in plans:
            leaking = leaks(head, table, plan)
            with (
                progress(f"{name}, {plan.way}-way {plan.shot}-shot", plan.count) as advance,
                seeded_for(head, plan.seed),
            ):
                parts = [score_episodes(head, table, block, advance) for block in plan.blocks()]
            yield Result(
                *(encoder.name, name, plan.way, plan.shot),
                transductive=bool(head.transductive) or leaking,
                contaminated=encoder.is_contaminated(images),
                seen_classes=seen,
                accuracies=np.concatenate(parts),
                leaks=leaking,
                untrained_head=tested.untrained,
                edited_code=tested.edited,
            )
