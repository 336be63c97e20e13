"""Ties, the Pareto front and the recommendation, among the rows of one data set or the average."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, harmonic_mean

from fewfit.backbones.catalogue import usual_rank
from fewfit.evaluation.intervals import wilson
from fewfit.fitting.efforts import Limits
from fewfit.report.comparison.rows import Row

# A network is dropped when, on a subset, even the top of its interval is this far behind.
_CLEAR_LOSS = 0.02
_FEW_TO_VALIDATE = 30  # fewer leave an interval over 25 points wide, at an accuracy of 85%


def within(row: Row, limits: Limits) -> bool:
    pairs = (row.size_mb, limits.max_mb), (row.latency_ms, limits.max_ms)
    return all(not limit or (value is not None and value <= limit) for value, limit in pairs)


def difference(first: Row, second: Row) -> tuple[float, float]:
    """The first's lead in accuracy and the half-width of its interval, paired image by image."""
    paired = zip(first.weighings, first.hits, second.hits, strict=True)
    each = [weighing.mean_and_ci95(one - two) for weighing, one, two in paired]
    return fmean(lead for lead, _ in each), math.hypot(*(half for _, half in each)) / len(each)


def clear_losers(rows: Sequence[Row], limits: Limits) -> set[str]:
    leader = _leader(rows, limits)
    gaps = {row.backbone: difference(leader, row) for row in rows if leader and row.hits}
    return {name for name, (lead, half) in gaps.items() if lead - half > _CLEAR_LOSS}


def judge(rows: Sequence[Row], limits: Limits) -> tuple[list[Row], str]:
    """The rows with their marks, the best first, and the reason for the recommendation."""
    leader = _leader(rows, limits)
    tied = [row for row in rows if leader and row.status == "ok" and _is_tie(leader, row)]
    choice = leader and _choice(leader, [row for row in tied if within(row, limits)])
    marked = [
        replace(
            row,
            within_limits=None if row.size_mb is None else within(row, limits),
            tied=row in tied,
            pareto=bool(row.hits) and not any(_dominates(other, row) for other in rows),
            recommended=row is choice,
        )
        for row in rows
    ]
    marked.sort(key=lambda row: (not row.hits, -(row.accuracy or 0), not row.recommended))
    return marked, _reason(leader, choice, limits) if leader and choice else _unmet(rows, limits)


def _leader(rows: Sequence[Row], limits: Limits) -> Row | None:
    """Test figures choose nothing: where there is a validation figure, that decides.

    A network can get a few images right by luck, but hardly be sure of them too. So among the rows
    whose validation accuracy is within the interval of the highest, the lowest loss leads.
    """

    def merit(row: Row) -> tuple[float, ...]:
        score = row.accuracy if row.validation_accuracy is None else row.validation_accuracy
        return round(score or 0, 9), -(row.size_mb or 0), -(row.train_seconds or 0)

    eligible = [row for row in rows if row.status == "ok" and within(row, limits)]
    highest = max(eligible, key=merit, default=None)
    if not highest or highest.validation_accuracy is None:
        return highest
    least = wilson(highest.validation_accuracy, _validation_count(highest)).low
    close = [row for row in eligible if (row.validation_accuracy or 0) >= least]
    return min(close, key=lambda row: row.validation_loss or 0)


def _validation_count(row: Row) -> float:
    return len(row.validation_counts) * harmonic_mean(row.validation_counts)


def _is_tie(leader: Row, row: Row) -> bool:
    lead, half = difference(leader, row)
    return abs(lead) <= half + 1e-9


def _choice(leader: Row, tied: Sequence[Row]) -> Row:
    """A few images say less than experience does, so a tie goes to the usual best.

    Nothing is known of a network outside the catalogue, so one that leads keeps its place.
    """
    rank = usual_rank(leader.backbone)
    if leader.tune != "probe" or rank is None:
        return leader
    ranks = {row: usual_rank(row.backbone) for row in tied}
    better = {row: own for row, own in ranks.items() if own is not None and own < rank}
    return min(better, key=better.__getitem__, default=leader)


def _dominates(first: Row, second: Row) -> bool:
    if not first.hits:
        return False
    one, two = (
        (-(row.accuracy or 0), row.size_mb or 0, row.latency_ms or 0) for row in (first, second)
    )
    return one != two and all(mine <= theirs for mine, theirs in zip(one, two, strict=True))


def _reason(leader: Row, choice: Row, limits: Limits) -> str:
    scope = " within the limits" if limits.max_mb or limits.max_ms else ""
    if choice is not leader:
        return (
            f"These images cannot tell it from {leader.backbone}, the highest scorer{scope}, "
            "and it is usually the more accurate of the two."
        )
    if choice.tune == "probe":
        return f"No network{scope} scored higher in cross-validation."
    count = _validation_count(choice)
    reason = f"Validation chose it{scope}, on the evidence of {count:.0f} independent images."
    if count < _FEW_TO_VALIDATE:
        reason += " So few often choose wrongly: the probe, without --protocol, scores every image."
    return f"{reason} The test images chose nothing."


def _unmet(rows: Sequence[Row], limits: Limits) -> str:
    sizes = {row: row.size_mb for row in rows if row.size_mb is not None}
    small = [row for row in sizes if within(row, Limits(limits.max_mb))]
    if sizes and not small:
        least = min(sizes, key=sizes.__getitem__)
        return (
            f"No network meets --max-mb {limits.max_mb:g}: the smallest, {least.backbone}, "
            f"needs {least.size_mb:.1f} MB."
        )
    if small and not any(within(row, limits) for row in small):
        fastest = min(small, key=lambda row: row.latency_ms or math.inf)
        scope = f" within --max-mb {limits.max_mb:g}" if len(small) < len(sizes) else ""
        return (
            f"No network{scope} meets --max-ms {limits.max_ms:g}: the fastest, "
            f"{fastest.backbone}, takes {fastest.latency_ms or 0:.1f} ms."
        )
    return "No network could be scored" + (
        " within the limits." if len(small) < len(sizes) else "."
    )
