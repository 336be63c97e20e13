"""A comparison in words, for a terminal and for the page."""

from fewfit.evaluation.intervals import Estimate
from fewfit.report.comparison.rows import Comparison, Row
from fewfit.report.tables import Cell, Table


def marks(row: Row) -> list[str]:
    is_ok = row.status == "ok"
    words = {
        "recommended": row.recommended,
        "tie": row.tied and not row.recommended,
        "Pareto": row.pareto,
        "over limit": row.within_limits is False,
    }
    words |= {} if is_ok else {row.status: True}
    return [word for word, applies in words.items() if applies]


def count(number: float | None) -> str:
    """Three digits, as in 21.6M."""
    if number is None:
        return ""
    unit, suffix = (1e6, "M") if number >= 999_500 else (1e3, "k") if number >= 1e3 else (1, "")
    return f"{number / unit:.3g}{suffix}"


def amount(number: float | None) -> str:
    return "" if number is None else f"{number:,.{0 if number >= 100 else 1}f}"


def describe(comparison: Comparison) -> str:
    tuned = comparison.protocol == "finetune"
    header = ["Network", *["Tuning"] * tuned, "Accuracy (95% interval)", "MB", "ms", "Train s", ""]
    lines: list[list[Cell]] = []
    for row in comparison.overall:
        accuracy = f"{row.accuracy:.1%} ({row.low:.1%} to {row.high:.1%})" if row.hits else ""
        costs = map(amount, (row.size_mb, row.latency_ms, row.train_seconds))
        lines.append([row.backbone, *[row.method] * tuned, accuracy, *costs, ", ".join(marks(row))])
    parts = [Table(header, lines).markdown(), *comparison.notes]
    if choice := comparison.choice:
        name = ", ".join(filter(None, [choice.backbone, choice.method]))
        estimate = Estimate(
            choice.accuracy or 0, choice.low or 0, choice.high or 0, comparison.balanced
        )
        parts.append(f"Recommended: {name}, at {estimate}.\n{comparison.reason}")
        return "\n\n".join([*parts, f"Next: {comparison.command}"])
    return "\n\n".join([*parts, comparison.reason])
