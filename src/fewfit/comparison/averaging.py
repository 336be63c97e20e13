"""From trials to rows: repeats averaged, and then the data sets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, harmonic_mean, mode
from typing import Any

import numpy as np

from fewfit.comparison.networks import Candidate, Costs
from fewfit.comparison.sweep import Failure, Trial
from fewfit.comparison.task import VALIDATION, Task
from fewfit.comparison.trial import Measurement, TrialResult
from fewfit.evaluation.intervals import cross_validated, wilson
from fewfit.report.comparison.rows import AVERAGE, Row

_GREATEST = ("parameters", "trainable_parameters", "peak_memory_mb", "size_mb", "classes")


def network_row(network: Candidate, costs: Costs, tasks: Sequence[Task]) -> Row:
    """What is known of a network before any trial."""
    size_mb = max(costs.size_mb(task.classes, task.images_to_fit) for task in tasks)
    return Row(network.name, size_mb=size_mb, latency_ms=costs.latency_ms, licence=costs.licence)


def tally(
    trials: Sequence[Trial], outcomes: Sequence[TrialResult | Failure], known: dict[Candidate, Row]
) -> list[Row]:
    """A row for each data set, network, way of tuning and number of epochs."""
    repeats = defaultdict(list)
    for (task, network, settings), outcome in zip(trials, outcomes, strict=True):
        repeats[task.name, task, network, settings.tune].append(outcome)
    rows = []
    for (dataset, task, network, tune), own in repeats.items():
        row = replace(known[network], dataset=dataset, classes=task.classes, tune=tune)
        finished = [outcome.measurements for outcome in own if isinstance(outcome, TrialResult)]
        failure = next((outcome for outcome in own if isinstance(outcome, Failure)), None)
        if failure and not finished:
            rows.append(replace(row, status=failure.status, note=failure.reason))
        elif failure:
            row = replace(row, note=f"{len(own) - len(finished)} trials failed. {failure.reason}")
        rows += [_measured(row, task, alike) for alike in zip(*finished, strict=True)]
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
                for name in ("density", "train_seconds", "validation_accuracy", "validation_loss")
                if None not in (values := [getattr(row, name) for row in own])
            }
            greatest = {name: max(getattr(row, name) for row in own) for name in _GREATEST}
            mean = replace(own[0], dataset=AVERAGE, learning_rate=None, **figures | greatest)
            lists: dict[str, Any] = {
                name: sum((getattr(row, name) for row in own), ())
                for name in ("hits", "weighings", "validation_counts")
            }
            means.append(_scored(replace(mean, **lists)))
    return means


def _measured(row: Row, task: Task, repeats: Sequence[Measurement]) -> Row:
    first, hits = repeats[0], np.mean([each.hits for each in repeats], axis=0)
    weighing = task.weighing(np.array(first.rows))
    if task.finetuning:
        row = replace(
            row,
            validation_accuracy=fmean(each.validation_accuracy or 0 for each in repeats),
            validation_loss=fmean(each.validation_loss or 0 for each in repeats),
            validation_counts=(task.weighing(np.flatnonzero(task.folds == VALIDATION)).count,),
        )
    row = replace(
        row,
        parameters=first.parameters,
        trainable_parameters=first.trainable_parameters,
        density=weighing.mean(hits) / first.trainable_parameters,
        train_seconds=fmean(each.train_seconds for each in repeats),
        peak_memory_mb=max(each.peak_memory_mb for each in repeats),
        epochs=first.epochs,
        learning_rate=mode(each.learning_rate for each in repeats),
        trials=len(repeats),
        hits=(hits,),
        weighings=(weighing,),
        repeats=tuple(
            each.model_dump(exclude={"rows", "hits"})
            | {"accuracy": weighing.mean(np.array(each.hits))}
            for each in repeats
        ),
    )
    return _scored(row)


def _scored(row: Row) -> Row:
    is_probe, images = row.tune == "probe", sum(map(len, row.hits))
    each = [
        weighing.estimate(hits, cross_validated=is_probe)
        for weighing, hits in zip(row.weighings, row.hits, strict=True)
    ]
    found = each[0]
    if len(each) > 1:
        accuracy = fmean(own.accuracy for own in each)
        count = len(each) * harmonic_mean([weighing.count for weighing in row.weighings])
        shots = count / len(each) / row.classes
        found = cross_validated(accuracy, count, shots) if is_probe else wilson(accuracy, count)
    return replace(row, accuracy=found.accuracy, low=found.low, high=found.high, images=images)
