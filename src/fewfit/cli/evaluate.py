"""fewfit evaluate"""

from pathlib import Path
from typing import Annotated, Any

import typer

from fewfit.cli.reading import Encoding, GroupColumn, LabelColumn, PathColumn
from fewfit.cli.shared import Device, Json, Model, Seed, show


def register(app: typer.Typer) -> None:
    app.command()(evaluate)


def evaluate(
    model: Model,
    data: Annotated[Path, typer.Argument(help="Labelled images that the model has not seen.")],
    report: Annotated[
        Path | None, typer.Option(help="Also write an HTML report to this file.")
    ] = None,
    label_column: LabelColumn = None,
    path_column: PathColumn = None,
    group_column: GroupColumn = None,
    encoding: Encoding = None,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Measure a model's accuracy on labelled images."""
    from fewfit.cli.wording import describe_evaluation, warn_of_skipped
    from fewfit.workflows.evaluate import evaluate
    from fewfit.workflows.reporting import evaluate_with_report

    options: dict[str, Any] = {"label_column": label_column, "path_column": path_column}
    options |= {"group_column": group_column, "encoding": encoding, "device": device}
    if report:
        evaluation = evaluate_with_report(model, data, report, **options)
    else:
        evaluation = evaluate(model, data, **options)
    summary = evaluation.summary()
    warn_of_skipped(summary["skipped"])
    text = describe_evaluation(evaluation) + (f"\nReport: {report}" if report else "")
    show(as_json, {**summary, "report": report}, text)
