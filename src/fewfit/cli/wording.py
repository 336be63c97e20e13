"""Fits and evaluations in words."""

from pathlib import Path
from typing import Any

from fewfit.classifier.classifier import Classifier
from fewfit.cli.shared import show
from fewfit.evaluation.held_out import Evaluation
from fewfit.progress import log
from fewfit.report.summary import summarise
from fewfit.workflows.saving import report_path

_MOST_LINES = 10


def show_fit(model: Classifier, output: Path, as_json: bool) -> None:
    summary = {**summarise(model), "model": output, "report": report_path(output)}
    test = model.record.test if model.record else None
    lines = [f"Learnt {len(model.names)} classes from {summary['images']} images."]
    if model.estimate:
        lines.append(f"Estimated accuracy: {model.estimate}, by cross-validation.")
        if abs(summary["balanced_accuracy"] - model.estimate.accuracy) > 0.02:
            lines.append(f"With every class counted alike: {summary['balanced_accuracy']:.1%}.")
    if test:
        lines.append(f"Test accuracy: {test.estimate}, on {len(test.labels)} images.")
    lines += summary["notes"]
    suspects = [f"{s['path']}: {s['label']}, looks like {s['likely']}" for s in summary["suspects"]]
    lines += _listed("Probably mislabelled", suspects)
    copies = [
        ", ".join(f"{path} ({label})" for path, label in conflict.items())
        for conflict in summary["conflicts"]
    ]
    lines += _listed("Copies with different labels", copies)
    folder_mb = sum(path.stat().st_size for path in output.rglob("*")) / 1e6
    lines.append(f"Saved {output} ({folder_mb:.0f} MB) and {summary['report']}")
    warn_of_skipped(summary["skipped"] + (summary["test"]["skipped"] if test else []))
    show(as_json, summary, "\n".join(lines))


def describe_evaluation(evaluation: Evaluation) -> str:
    width = max(map(len, evaluation.per_class))
    worst_first = sorted(evaluation.per_class.items(), key=lambda item: item[1].accuracy)
    lines = [
        f"Accuracy: {evaluation.estimate}, on {len(evaluation.labels)} images.",
        f"With every class counted alike: {evaluation.balanced_accuracy:.1%}.",
        *evaluation.notes,
    ]
    classes = [f"{name:{width}}  {estimate.accuracy:6.1%}" for name, estimate in worst_first]
    return "\n".join(lines + _listed("Classes, the worst first", classes))


def warn_of_skipped(skipped: list[dict[str, Any]]) -> None:
    for line in _listed("Skipped", [f"{each['path']}: {each['reason']}" for each in skipped]):
        log.warning("%s", line)


def _listed(title: str, lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    shown = lines[:_MOST_LINES] + ([f"and {more} more; --json lists all"] if more > 0 else [])
    return [f"{title} ({len(lines)}):", *(f"  {line}" for line in shown)] if lines else []
