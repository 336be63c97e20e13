"""Evaluate a model or an exported file, and write the results as a page."""

import os
from pathlib import Path
from typing import Any

from fewfit.evaluation.held_out import Evaluation
from fewfit.report.model import check_report_output, evaluation_report, write_report
from fewfit.runtime.predictor import Predictor
from fewfit.workflows.evaluate import evaluate
from fewfit.workflows.saving import as_predictor


def evaluate_with_report(
    model: Predictor | str | os.PathLike[str],
    data: Any,
    report: str | os.PathLike[str],
    *,
    device: str = "auto",
    **reading: Any,
) -> Evaluation:
    """`reading` takes `evaluate`'s options for tables."""
    path = Path(report).expanduser()
    check_report_output(path)
    predictor = as_predictor(model, device)
    evaluation = evaluate(predictor, data, **reading)
    title = "model" if isinstance(model, Predictor) else Path(model).resolve().name
    write_report(path, evaluation_report(predictor, evaluation, title))
    return evaluation
