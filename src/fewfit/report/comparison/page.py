"""A comparison's files: two tables, and one page that needs nothing else."""

from collections import Counter
from pathlib import Path

from fewfit.backbones import catalogue
from fewfit.inputs.writing import table_writer
from fewfit.report.comparison import charts, text
from fewfit.report.comparison.rows import AVERAGE, COLUMNS, Comparison, Row
from fewfit.report.pages import render_page, write_page

RESULTS_FILE, TRIALS_FILE, REPORT_FILE = "results.csv", "trials.csv", "report.html"
_OF_ROW = ("backbone", "dataset", "tune", "epochs")
_OF_TRIAL = ("accuracy", "validation_accuracy", "learning_rate", "best_epoch", "train_seconds")


def write_comparison(comparison: Comparison, folder: Path) -> None:
    with table_writer(folder / RESULTS_FILE, COLUMNS) as write_row:
        for row in comparison.rows:
            write_row(map(_cell, row.values().values()))
    header = (*_OF_ROW, "trial", *_OF_TRIAL, "validation_by_rate")
    with table_writer(folder / TRIALS_FILE, header) as write_row:
        for row in (row for row in comparison.rows if row.dataset != AVERAGE):
            for number, trial in enumerate(row.repeats, start=1):
                rates = (f"{rate:g}:{top:.4f}" for rate, top in trial["validation_by_rate"].items())
                own = [_cell(trial[name]) for name in _OF_TRIAL]
                write_row(
                    [*(getattr(row, name) for name in _OF_ROW), number, *own, " ".join(rates)]
                )
    write_page(folder / REPORT_FILE, render(comparison))


def render(comparison: Comparison) -> str:
    names = list(dict.fromkeys(row.backbone for row in comparison.rows))
    entries = {name: catalogue.find(name) for name in names}
    titles = {name: entry.title if entry else name for name, entry in entries.items()}
    uses = Counter(titles.values())
    titles = {name: title if uses[title] == 1 else name for name, title in titles.items()}
    by_method: dict[str, list[Row]] = {}
    for row in sorted(comparison.overall, key=lambda row: (row.tune or "", -(row.epochs or 0))):
        if row.hits:
            by_method.setdefault(row.method, []).append(row)
    figures = {
        method: {
            "latency": charts.latency_chart(rows, comparison.max_ms),
            "time": charts.time_chart(rows),
            "rows": rows,
        }
        for method, rows in by_method.items()
    }
    return render_page(
        "comparison.html",
        {"amount": text.amount, "count": text.count, "marks": text.marks, "plain": charts.plain},
        comparison=comparison,
        titles=titles,
        entries=entries,
        figures=figures,
        best_rows=_best_of_each(comparison.overall),
    )


def _best_of_each(rows: list[Row]) -> list[Row]:
    """One row a network: the way of tuning it that validation prefers."""
    best: dict[str, Row] = {}
    for row in sorted(rows, key=lambda row: (not row.recommended, -(row.validation_accuracy or 0))):
        best.setdefault(row.backbone, row)
    return [row for row in rows if best[row.backbone] is row]


def _cell(value: object) -> object:
    return f"{value:.6g}" if isinstance(value, float) else value
