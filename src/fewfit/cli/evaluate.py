"""fewfit evaluate"""

from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.shared import Device, Json, Model, Seed, show


def register(app: typer.Typer) -> None:
    app.command()(evaluate)


def evaluate(
    model: Model,
    data: Annotated[Path, typer.Argument(help="Labelled images that the model has not seen.")],
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Measure a model's accuracy on labelled images."""
    from fewfit.cli.wording import describe_evaluation, warn_of_skipped
    from fewfit.workflows.evaluate import evaluate

    evaluation = evaluate(model, data, device=device)
    summary = evaluation.summary()
    warn_of_skipped(summary["skipped"])
    show(as_json, summary, describe_evaluation(evaluation))
