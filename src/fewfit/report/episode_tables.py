"""Tables and charts of episode results. Every row and line carries its own marks."""

import re
from collections.abc import Iterable, Sequence

from fewfit.evaluation.episode_results import EpisodeResults, Result
from fewfit.report.figures import Line
from fewfit.report.tables import Cell, Percent, Table

_EXPLANATIONS = {
    "transductive": "each query is classified with the help of the episode's other queries.",
    "contaminated": "the encoder was pre-trained on ImageNet, which holds these classes.",
    "seen classes": "the encoder's run trained or validated on some or all of these classes.",
    "untrained head": "the head has parameters, and they are at their starting values.",
    "edited code": "the head's file is not the one that trained the encoder's run.",
}
_GSCM_AND_SOT = (
    "gscm is the formula of Detach and Unite as written. sot is the transform that its released "
    "code imports, and very probably what it measured."
)


def long_table(scores: EpisodeResults) -> Table:
    """A row for each result, with its paired differences from the first head and encoder."""
    baselines = scores.baselines()
    header = ["Encoder", "Head", "Protocol", "Way", "Shot", "Accuracy %"]
    rows = [
        [*identity(result), result.way, result.shot, *_figures(scores, result, baselines)]
        for result in scores.results
    ]
    return Table([*header, *(f"vs {name}" for name in baselines)], rows, notes(scores))


def is_long_table(text: str) -> bool:
    """Whether a file's text starts as `long_table` does, in any of its formats."""
    start = r"(\\begin\{tabular\}\{\w+\}\s\\toprule\s|\| )?"
    return bool(re.match(start + r"Encoder\W+Head\W+Protocol\W+Way\W+Shot\W+Accuracy", text))


def wide_table(scores: EpisodeResults, baselines: dict[str, dict[str, str]] | None = None) -> Table:
    """A row for each encoder and head, and columns for each way and shot, as papers have it.

    A baseline maps a column's name to the encoder or head, or both, that it subtracts.
    """
    baselines = baselines or {}
    header = ["Encoder", "Head", "Protocol"]
    for shape in dict.fromkeys(shape_name(result) for result in scores.results):
        header += [f"{shape} %", *(f"{shape} vs {name}" for name in baselines)]
    rows = [
        identity(row[0]) + [cell for result in row for cell in _figures(scores, result, baselines)]
        for row in _series(scores.results)
    ]
    return Table(header, rows, notes(scores))


def accuracy_lines(results: Iterable[Result], along: str) -> list[Line]:
    """A line for each encoder and head, along `way` or `shot`."""
    return [
        accuracy_line(f"{row[0].encoder}, {row[0].head}", [getattr(r, along) for r in row], row)
        for row in _series(results)
    ]


def accuracy_line(name: str, x: Sequence[float], results: Sequence[Result]) -> Line:
    marks = _marks(results)
    return Line(
        f"{name} ({', '.join(marks)})" if marks else name,
        x,
        [100 * result.accuracy for result in results],
        [100 * result.ci95 for result in results],
        dashed=results[0].transductive,
    )


def identity(result: Result) -> list[Cell]:
    protocol = result.marks if result.transductive else ["inductive", *result.marks]
    return [result.encoder, result.head, ", ".join(protocol)]


def shape_name(result: Result) -> str:
    return f"{result.way}-way {result.shot}-shot"


def notes(scores: EpisodeResults) -> list[str]:
    balance = f" on average, Dirichlet({scores.dirichlet:g})" if scores.dirichlet else ""
    data = "A folder" if scores.benchmark == "folder" else scores.benchmark
    which = f"all {scores.classes}" if scores.split == "all" else f"{scores.classes} {scores.split}"
    protocol = (
        f"{data}, {which} classes; {scores.episodes} "
        f"episodes; queries a class: {scores.query}{balance}; seed {scores.seed}. "
        "± is a 95% interval over episodes, paired for differences."
    )
    marks = _marks(scores.results)
    explained = [f"{mark.capitalize()}: {_EXPLANATIONS[mark]}" for mark in marks]
    leaking = dict.fromkeys(result.head for result in scores.results if result.leaks)
    explained += map(leak_note, leaking)
    both = {"gscm", "sot"} <= {result.head for result in scores.results}
    return [protocol, *explained, *([_GSCM_AND_SOT] if both else [])]


def leak_note(head: str) -> str:
    return (
        f"{head} calls itself inductive, but its scores of a query changed when only the other "
        "queries did, so it is marked transductive."
    )


def _marks(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(mark for result in results for mark in result.marks))


def _series(results: Iterable[Result]) -> list[list[Result]]:
    series: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        series.setdefault((result.encoder, result.head), []).append(result)
    return list(series.values())


def _figures(
    scores: EpisodeResults, result: Result, baselines: dict[str, dict[str, str]]
) -> list[Cell]:
    others = [scores.counterpart(result, **changes) for changes in baselines.values()]
    differences = [Percent(*result.minus(o), signed=True) if o else None for o in others]
    return [Percent(result.accuracy, result.ci95), *differences]
