"""From trials to rows: repeats averaged, and then the data sets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, mode
from typing import Any

import numpy as np

from fewfit.comparison.networks import Candidate, Costs
from fewfit.comparison.sweep import Failure, Trial
from fewfit.comparison.trial import Measurement, TrialResult
from fewfit.evaluation.intervals import cross_validated, wilson
from fewfit.report.comparison.rows import AVERAGE, Row

_GREATEST = ("parameters", "trainable_parameters", "peak_memory_mb", "size_mb", "classes")


def network_row(network: Candidate, costs: Costs, classes: int) -> Row:
    """What is known of a network before any trial."""
    size_mb = costs.size_mb(classes)
    return Row(network.name, size_mb=size_mb, latency_ms=costs.latency_ms, licence=costs.licence)


def tally(
    trials: Sequence[Trial], outcomes: Sequence[TrialResult | Failure], known: dict[Candidate, Row]
) -> list[Row]:
    """A row for each data set, network, way of tuning and number of epochs."""
    repeats = defaultdict(list)
    for (task, network, settings), outcome in zip(trials, outcomes, strict=True):
        repeats[task.name, task.classes, network, settings.tune].append(outcome)
    rows = []
    for (dataset, classes, network, tune), own in repeats.items():
        row = replace(known[network], dataset=dataset, classes=classes, tune=tune)
        finished = [outcome.measurements for outcome in own if isinstance(outcome, TrialResult)]
        failure = next((outcome for outcome in own if isinstance(outcome, Failure)), None)
        if failure and not finished:
            rows.append(replace(row, status=failure.status, note=failure.reason))
        elif failure:
            row = replace(row, note=f"{len(own) - len(finished)} trials failed. {failure.reason}")
        rows += [_measured(row, alike) for alike in zip(*finished, strict=True)]
    return rows


def averages(rows: Sequence[Row], datasets: int) -> list[Row]:
    """Each data set counts alike. What did not finish on all of them gets no figure."""
    alike = defaultdict(list)
    for row in rows:
        alike[row.backbone, row.tune, row.epochs].append(row)
    means = []
    for own in alike.values():
        if unscored := next((row for row in own if not row.hits), None):
            means.append(replace(unscored, dataset=AVERAGE))
        elif len(own) == datasets:
            figures: dict[str, Any] = {
                name: fmean(values)
                for name in ("density", "train_seconds", "validation_accuracy")
                if None not in (values := [getattr(row, name) for row in own])
            }
            greatest = {name: max(getattr(row, name) for row in own) for name in _GREATEST}
            mean = replace(own[0], dataset=AVERAGE, learning_rate=None, **figures | greatest)
            means.append(_scored(mean, tuple(row.hits[0] for row in own)))
    return means


def _measured(row: Row, repeats: Sequence[Measurement]) -> Row:
    first, hits = repeats[0], np.mean([each.hits for each in repeats], axis=0)
    # A cached image is counted at what it would have cost.
    uncounted = first.cached_images * (row.latency_ms or 0) / 1000
    validations = [each.validation_accuracy or 0 for each in repeats]
    row = replace(
        row,
        parameters=first.parameters,
        trainable_parameters=first.trainable_parameters,
        density=float(hits.mean()) / first.trainable_parameters,
        train_seconds=fmean(each.train_seconds for each in repeats) + uncounted,
        peak_memory_mb=max(each.peak_memory_mb for each in repeats),
        epochs=first.epochs,
        learning_rate=mode(each.learning_rate for each in repeats),
        validation_accuracy=None if first.validation_accuracy is None else fmean(validations),
        trials=len(repeats),
        repeats=tuple(each.model_dump(exclude={"hits"}) | _accuracy(each) for each in repeats),
    )
    return _scored(row, (hits,))


def _accuracy(measurement: Measurement) -> dict[str, float]:
    return {"accuracy": fmean(measurement.hits)}


def _scored(row: Row, hits: tuple[np.ndarray, ...]) -> Row:
    # The number of images whose plain mean would be as noisy as this mean of means.
    count = len(hits) ** 2 / sum(1 / len(own) for own in hits)
    accuracy, images = fmean(own.mean() for own in hits), sum(map(len, hits))
    if row.tune == "probe":
        found = cross_validated(accuracy, count, images / len(hits) / row.classes)
    else:
        found = wilson(accuracy, count)
    return replace(
        row, hits=hits, accuracy=found.accuracy, low=found.low, high=found.high, images=images
    )
