"""Trials on a Ray cluster. Weights are loaded here and sent, so a worker downloads nothing."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from fewfit.cluster.images import Parcel
from fewfit.cluster.transport import Cluster, Shared
from fewfit.comparison.networks import Candidate
from fewfit.comparison.sweep import Trial, run_trial
from fewfit.comparison.task import Task
from fewfit.comparison.trial import TrialResult, TrialSettings


def run_on(
    cluster: Cluster, trials: Sequence[Trial]
) -> Iterator[tuple[Trial, TrialResult | Exception]]:
    """Each trial as soon as it ends, with its findings or what it raised."""
    unsent: list[tuple[Trial, Exception]] = []

    @cache
    def shared_task(task: Task) -> Shared:
        nameless = replace(task.images, sources=(b"",) * len(task))
        return cluster.share((replace(task, images=nameless), Parcel(task.images.sources)))

    @lru_cache(maxsize=1)  # a network's trials follow each other
    def shared_network(network: Candidate, size: int | None, is_probe: bool) -> Shared:
        loaded = network.encoder(size) if is_probe else network.backbone(size)
        return cluster.share(Candidate(network.name, network.identity, loaded))

    def calls() -> Iterator[tuple[Trial, tuple[Any, ...]]]:
        for trial in trials:
            settings = trial.settings.model_copy(update={"device": cluster.device})
            try:
                network = shared_network(trial.network, settings.size, settings.tune == "probe")
            except Exception as error:  # other people's networks fail in any way
                unsent.append((trial, error))
            else:
                yield trial, (shared_task(trial.task), network, settings)

    with closing(cluster.map(_run, calls(), in_order=False)) as outcomes:
        yield from outcomes
    yield from unsent


def _run(sent: tuple[Task, Parcel], network: Candidate, settings: TrialSettings) -> TrialResult:
    task, parcel = sent
    task = replace(task, images=replace(task.images, sources=tuple(parcel.open())))
    return run_trial(task, network, settings).model_copy(update={"on_cluster": True})
