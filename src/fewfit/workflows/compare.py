"""Which pretrained network suits these images and this machine: read, try each, choose, report."""

import math
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fewfit.comparison.averaging import averages
from fewfit.comparison.choosing import judge
from fewfit.comparison.networks import as_networks
from fewfit.comparison.reading import finetune_task, limited, probe_task
from fewfit.comparison.scheduling import Contest
from fewfit.comparison.store import Store, check_folder
from fewfit.comparison.task import Task
from fewfit.comparison.trial import TrialSettings
from fewfit.datasets.reading import read_data
from fewfit.errors import InputError
from fewfit.fitting.efforts import Limits, check_size
from fewfit.hardware import processor, resolve_device
from fewfit.inputs.labelled import LabelledData
from fewfit.inputs.options import ReadingOptions
from fewfit.report.comparison.rows import AVERAGE, Comparison, DatasetResults

_USUAL_NETWORKS = {"probe": "shortlist", "finetune": "paper"}
_TUNINGS = ("head", "full")


def compare(
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    backbone: Any = None,
    protocol: str = "probe",
    max_mb: float | None = None,
    max_ms: float | None = None,
    size: int | None = None,
    per_class: int | None = None,
    seed: int = 0,
    device: str = "auto",
    ray: str | None = None,
    label_column: str | None = None,
    path_column: str | None = None,
    group_column: str | None = None,
    encoding: str | None = None,
    **finetuning: Any,
) -> Comparison:
    """Compare pretrained networks on your images and this machine, and recommend one.

    The other keywords are those of [`fit`][fewfit.fit]. With `ray` the trials run on the cluster,
    and latency is still measured here.

    Args:
        data: A data set's path or name, or a list of them.
        output: A folder for the report, the tables and the finished trials, which a second call
            reuses.
        backbone: A network's name, a run, a module or a list of them; or `shortlist` or `paper`.
        protocol: `probe` freezes each network, and `finetune` trains it.
        per_class: The most images to take from each class of each split.
        **finetuning: `tune`, `epochs`, `rates`, `batch_size`, `trials` and `give_up`.

    Returns:
        The rows of each data set, with the `recommended` one and its `reason`.
    """
    limits, sources = Limits(max_mb, max_ms), _as_list(data)
    _check_options(protocol, size, per_class, sources, finetuning)
    options = ReadingOptions(label_column, path_column, group_column, encoding)
    common = TrialSettings(size=size, device=resolve_device(device))
    settings = [common] if protocol == "probe" else _finetuning(common, seed, **finetuning)
    paths = [None if isinstance(each, LabelledData) else Path(each) for each in sources]
    folder = None if output is None else Path(output).expanduser()
    if folder:
        check_folder(folder, [path.expanduser() for path in paths if path])
    named = _as_list(backbone)
    networks = as_networks(named or [_USUAL_NETWORKS[protocol]])

    as_task = probe_task if protocol == "probe" else finetune_task
    with ExitStack() as stack:
        cluster = None
        if ray is not None:
            from fewfit.cluster.connection import connected

            cluster = stack.enter_context(connected(ray, common.device))
        tasks: list[Task] = []
        for name, source in zip(_names(paths), sources, strict=True):
            found = (
                source if isinstance(source, LabelledData) else read_data(source, options=options)
            )
            found = limited(found, per_class, seed) if per_class else found
            tasks.append(as_task(name, found, seed))
        contest = Contest(tasks, settings, limits, Store(folder), seed, cluster)
        rows = contest.run(networks, only_within_limits=not named)
    tables = {task.name: [row for row in rows if row.dataset == task.name] for task in tasks}
    if len(tasks) > 1:
        tables = {AVERAGE: averages(rows, len(tasks)), **tables}
    judged = {name: judge(table, limits) for name, table in tables.items()}
    comparison = Comparison(
        tables={name: table for name, (table, _) in judged.items()},
        reason=next(iter(judged.values()))[1],
        datasets=tuple(
            DatasetResults(
                task.name, str(path) if path else None, len(task), task.classes, task.skipped
            )
            for task, path in zip(tasks, paths, strict=True)
        ),
        protocol=protocol,
        max_mb=max_mb,
        max_ms=max_ms,
        size=size,
        machine=processor() if common.device == "cpu" else common.device,
        notes=(*(note for task in tasks for note in task.notes), *sorted(contest.notes)),
        reading=options,
    )
    if folder:
        from fewfit.report.comparison.page import write_comparison

        write_comparison(comparison, folder)
    if all(row.status in ("unavailable", "failed") for row in rows):
        raise InputError(f"No network could be scored. {rows[0].backbone}: {rows[0].note}")
    return comparison


def _finetuning(
    common: TrialSettings,
    seed: int,
    tune: str | Sequence[str] = _TUNINGS,
    epochs: int | Sequence[int] = TrialSettings().epochs,
    rates: float | Sequence[float] = TrialSettings().rates,
    batch_size: int = TrialSettings().batch_size,
    trials: int = 1,
    give_up: bool = True,
) -> list[TrialSettings]:
    tunes, lengths, steps = (sorted(set(_as_list(each))) for each in (tune, epochs, rates))
    needs = {
        "--tune takes head or full": tunes and set(tunes) <= set(_TUNINGS),
        "--epochs must be 1 or more": lengths and lengths[0] >= 1,
        "--rate must be above 0": steps and all(0 < rate < math.inf for rate in steps),
        "--batch-size must be 2 or more": batch_size >= 2,
        "--trials must be 1 or more": trials >= 1,
    }
    if unmet := [need for need, met in needs.items() if not met]:
        raise InputError(f"{unmet[0]}. Change it, or leave it out.")
    search = {"epochs": lengths, "rates": steps, "batch_size": batch_size, "give_up": give_up}
    return [
        TrialSettings.model_validate({**dict(common), **search, "tune": way, "seed": seed + number})
        for way in reversed(tunes)
        for number in range(trials)
    ]


def _check_options(
    protocol: str, size: int | None, per_class: int | None, data: list[Any], others: dict[str, Any]
) -> None:
    if protocol not in _USUAL_NETWORKS:
        raise InputError(f"Unknown protocol {protocol!r}. Use probe or finetune.")
    if others and protocol == "probe":
        raise InputError(f"The probe takes no {', '.join(others)}. Add --protocol finetune.")
    check_size(size)
    if per_class is not None and per_class < 2:
        raise InputError(f"--per-class is {per_class}. Give 2 or more, or leave it out.")
    if not data or not all(isinstance(each, str | os.PathLike | LabelledData) for each in data):
        raise InputError("Give a data set: a folder of classes, a table, a zip or a known name.")


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _names(paths: Sequence[Path | None]) -> list[str]:
    """The last part of each path, numbered where that would not tell them apart."""
    names = [path.resolve().name if path else "data" for path in paths]
    return [
        f"{name} ({number})" if [*names, AVERAGE].count(name) > 1 else name
        for number, name in enumerate(names, start=1)
    ]
