"""What a comparison found."""

import itertools
import re
import shlex
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from fewfit.evaluation.weighing import Weighing
from fewfit.inputs.imageset import Skipped
from fewfit.inputs.options import AS_FOUND, ReadingOptions

AVERAGE = "average"  # the data set of the rows that average several


@dataclass(frozen=True, eq=False)
class Row:
    """One network, tuned one way, on one data set. The shown fields are those of results.csv."""

    backbone: str
    accuracy: float | None = None
    low: float | None = None
    high: float | None = None
    parameters: int | None = None
    trainable_parameters: int | None = None
    density: float | None = None  # accuracy over trainable parameters
    train_seconds: float | None = None
    size_mb: float | None = None
    latency_ms: float | None = None
    peak_memory_mb: float | None = None
    dataset: str = ""
    tune: str | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    validation_accuracy: float | None = None
    images: int | None = None  # held out, with copies counted once
    trials: int | None = None
    status: str = "ok"  # or dropped, over limit, unavailable, failed
    within_limits: bool | None = None
    tied: bool = False
    pareto: bool = False
    recommended: bool = False
    licence: str | None = None
    note: str = ""
    classes: int = field(default=1, repr=False)
    # For each data set, the share of repeats that got each held-out image right. Empty if unscored.
    hits: tuple[np.ndarray, ...] = field(default=(), repr=False)
    weighings: tuple[Weighing, ...] = field(default=(), repr=False)  # of those images
    validation_loss: float | None = field(default=None, repr=False)
    validation_counts: tuple[float, ...] = field(default=(), repr=False)  # independent images
    repeats: tuple[dict[str, Any], ...] = field(default=(), repr=False)

    @property
    def method(self) -> str:
        """How it was fine-tuned, in words."""
        layers = {"head": "classifier only", "full": "all layers"}.get(self.tune or "", "")
        epochs = f", {self.epochs} epoch{'s' * (self.epochs != 1)}" if self.epochs else ""
        return layers + epochs

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in COLUMNS}


COLUMNS = tuple(each.name for each in fields(Row) if each.repr)


@dataclass(frozen=True)
class DatasetResults:
    name: str
    path: str | None
    images: int
    classes: int
    skipped: tuple[Skipped, ...]


@dataclass(frozen=True)
class Comparison:
    # By data set, the best row first. The first table decides: the average, if there is one.
    tables: dict[str, list[Row]]
    reason: str  # for the recommendation, or for there being none
    datasets: tuple[DatasetResults, ...]
    protocol: str
    max_mb: float | None
    max_ms: float | None
    size: int | None
    machine: str
    notes: tuple[str, ...] = ()
    reading: ReadingOptions = AS_FOUND

    @property
    def balanced(self) -> bool:
        """Whether a data set's classes differ in size, and so each counts alike in its figures."""
        return any(weighing.balanced for row in self.rows for weighing in row.weighings)

    @property
    def overall(self) -> list[Row]:
        return next(iter(self.tables.values()))

    @property
    def rows(self) -> list[Row]:
        return [row for table in self.tables.values() for row in table]

    @property
    def choice(self) -> Row | None:
        return next((row for row in self.overall if row.recommended), None)

    @property
    def recommended(self) -> str | None:
        """The recommended network's name; None if none meets the limits."""
        return self.choice.backbone if self.choice else None

    @property
    def command(self) -> str | None:
        """What to run next."""
        if not self.choice:
            return None
        data = (len(self.datasets) == 1 and self.datasets[0].path) or "DATA"
        words = ["fewfit", "fit", data, "-o", _unused_name(self.choice.backbone)]
        words += ["--backbone", self.choice.backbone]
        for option, value in asdict(self.reading).items():
            words += [] if value is None else [f"--{option.replace('_', '-')}", value]
        words += ["--size", str(self.size)] if self.size else []
        return shlex.join(words + (["--tune", "full"] if self.choice.tune == "full" else []))

    def summary(self) -> dict[str, Any]:
        return {
            "recommended": self.recommended,
            "reason": self.reason,
            "command": self.command,
            "protocol": self.protocol,
            "balanced": self.balanced,
            "limits": {"max_mb": self.max_mb, "max_ms": self.max_ms},
            "machine": self.machine,
            "datasets": [asdict(dataset) for dataset in self.datasets],
            "results": [row.values() for row in self.rows],
            "notes": list(self.notes),
        }


def _unused_name(backbone: str) -> str:
    """A folder for the model, such as model-resnet18, that replaces no earlier one."""
    name = "-".join(["model", *re.findall(r"\w+", Path(backbone.partition("=")[0]).name)[:1]])
    names = (f"{name}-{number}" if number > 1 else name for number in itertools.count(1))
    return next(name for name in names if not Path(name).exists())
