"""Fits and evaluations in words."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fewfit.classifier import checks
from fewfit.classifier.classifier import Classifier
from fewfit.cli.shared import show
from fewfit.evaluation.class_results import ClassResult
from fewfit.evaluation.held_out import Evaluation
from fewfit.fitting.timing import images_a_second
from fewfit.progress import log
from fewfit.report.summary import summarise
from fewfit.report.words import particulars, scope
from fewfit.workflows.saving import report_path

_MOST_LINES = 10


def show_fit(model: Classifier, output: Path, as_json: bool) -> None:
    summary = {**summarise(model), "model": output, "report": report_path(output)}
    summary["images_a_second"] = float(f"{images_a_second(model):.2g}")
    held_out, test = checks.validation(model), model.record.test if model.record else None
    more = f", and {summary['unlabelled']} with no label" if summary["unlabelled"] else ""
    lines = [f"Learnt {len(model.names)} classes from {summary['images']} images{more}."]
    if held_out:
        partly = f" on {scope(held_out)}" if held_out.untested else ""
        lines.append(f"Estimated accuracy: {held_out.estimate}, by cross-validation{partly}.")
        lines += _indented(particulars(held_out))
    if test:
        lines += _headline("Test accuracy", test)
    lines += summary["notes"]
    lines += _labels_to_check(summary["suspects"], summary["conflicts"])
    if test:
        tested = summary["test"]
        lines += _labels_to_check(tested["suspects"], tested["conflicts"], " in the test set")
    # With one image a class, nothing shows how many will stop early.
    about = "about" if model.settings.get("reached") or len(model.stages) == 1 else "at least"
    lines.append(f"Expect it to label {about} {summary['images_a_second']:g} images a second here.")
    lines.append(f"Saved {output} ({summary['size_mb']:.0f} MB) and {summary['report']}")
    warn_of_skipped(summary["skipped"] + (summary["test"]["skipped"] if test else []))
    show(as_json, summary, "\n".join(lines))


def describe_evaluation(evaluation: Evaluation) -> str:
    summary = evaluation.summary()
    results = sorted(evaluation.class_results.values(), key=lambda each: each.recall.accuracy)
    heads = "   Recall  Precision     F1  AUROC   Images  Class, the worst first"
    lines = [*_headline("Accuracy", evaluation), *evaluation.notes, heads]
    lines += _indented(_first(list(map(_class_row, results))))
    mistakes = [
        f"{each['path']}: {each['label']}, taken for {each['predicted']}"
        for each in summary["mistakes"]
    ]
    lines += _listed("Mistakes", mistakes)
    return "\n".join(lines + _labels_to_check(summary["suspects"], summary["conflicts"]))


def warn_of_skipped(skipped: list[dict[str, Any]]) -> None:
    for line in _listed("Skipped", [f"{each['path']}: {each['reason']}" for each in skipped]):
        log.warning("%s", line)


def _headline(title: str, evaluation: Evaluation) -> list[str]:
    estimate = evaluation.estimate
    figure = f"{evaluation.accuracy:.1%}" if evaluation.protocol == "training" else estimate
    return [f"{title}: {figure}, on {scope(evaluation)}.", *_indented(particulars(evaluation))]


def _class_row(result: ClassResult) -> str:
    """The name comes last, where neither its width nor its direction can upset the columns."""
    precision = "" if result.precision is None else f"{result.precision:.1%}"
    auroc = f"{result.roc.auroc:.3f}" if result.roc else ""
    figures = f"{result.recall.accuracy:7.1%}  {precision:>9}  {result.f1:5.3f}  {auroc:>5}"
    return f"{figures}  {result.images:7,}  {result.name}"


def _labels_to_check(
    suspects: list[dict[str, Any]], conflicts: list[dict[str, str]], where: str = ""
) -> list[str]:
    wrong = [f"{each['path']}: {each['label']}, looks like {each['likely']}" for each in suspects]
    copies = [
        ", ".join(f"{path} ({label})" for path, label in conflict.items()) for conflict in conflicts
    ]
    return [
        *_listed(f"Probably mislabelled{where}", wrong),
        *_listed(f"Copies with different labels{where}", copies),
    ]


def _listed(title: str, lines: list[str]) -> list[str]:
    return [f"{title} ({len(lines)}):", *_indented(_first(lines))] if lines else []


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines[:_MOST_LINES] + ([f"and {more} more; --json lists all"] if more > 0 else [])


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in lines]
