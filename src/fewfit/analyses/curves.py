"""Fig. 6: the loss and the validation accuracy of runs, epoch by epoch. It needs no torch."""

from collections.abc import Sequence
from pathlib import Path

from fewfit.analyses.output import Analysis
from fewfit.errors import InputError
from fewfit.report.figures import Chart, Line, Panel
from fewfit.report.tables import Cell, Table
from fewfit.training.history import Outcome
from fewfit.training.run import Stage, read_run

_TITLES: dict[Stage, str] = {"pretrain": "Pre-training", "meta": "Meta-training"}


def curves(runs: Sequence[str | Path]) -> Analysis:
    """Two panels for each stage. A run that is still training shows the epochs that it has."""
    records = {str(folder): read_run(Path(folder)) for folder in runs}
    panels: list[Panel] = []
    rows: list[list[Cell]] = []
    for stage, title in _TITLES.items():
        outcomes = {name: run.stages[stage] for name, run in records.items() if stage in run.stages}
        if not outcomes:
            continue
        losses = [_loss(name, outcome) for name, outcome in outcomes.items()]
        accuracies = [_validation(name, outcome) for name, outcome in outcomes.items()]
        panels += [Panel(title, "Epoch", "Loss", losses)]
        panels += [Panel(title, "Epoch", "Validation accuracy %", accuracies)]
        for name, outcome in outcomes.items():
            best = outcome.best_validation and round(100 * outcome.best_validation, 2)
            last = max((epoch.epoch for epoch in outcome.epochs), default=0)
            rows.append([name, title, last, outcome.best_epoch, best])
    if not panels:
        raise InputError(f"{', '.join(records)}: no epoch has finished. Train for longer first.")
    table = Table(["Run", "Stage", "Epochs", "Best epoch", "Best validation %"], rows)
    stages = {name: run.model_dump(mode="json")["stages"] for name, run in records.items()}
    return Analysis("curves", table, {"runs": stages}, Chart(panels))


def _loss(name: str, outcome: Outcome) -> Line:
    points = {e.epoch: e.losses["loss"] for e in outcome.epochs if "loss" in e.losses}
    return Line(name, list(points), list(points.values()))


def _validation(name: str, outcome: Outcome) -> Line:
    points = {e.epoch: 100 * e.validation for e in outcome.epochs if e.validation is not None}
    return Line(name, list(points), list(points.values()))
