"""fewfit fit"""

from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.learning import Describe, Positive, Recall, Unlabelled, descriptions
from fewfit.cli.reading import Encoding, GroupColumn, LabelColumn, PathColumn
from fewfit.cli.shared import Device, Json, Ray, Seed


def register(app: typer.Typer) -> None:
    app.command()(fit)


def fit(
    data: Annotated[Path, typer.Argument(help="A folder of class folders, a table or a zip.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model's folder.")],
    effort: Annotated[str, typer.Option(help="fast, balanced or best.")] = "balanced",
    backbone: Annotated[
        list[str] | None,
        typer.Option(help="A timm name, a run, or NAME=FILE. Repeat it to combine networks."),
    ] = None,
    test: Annotated[
        Path | None, typer.Option(help="Labelled images for a held-out figure.")
    ] = None,
    tune: Annotated[str, typer.Option(help="auto, none, head, lora, full or amet.")] = "auto",
    max_mb: Annotated[float | None, typer.Option(help="The most MB of the model's folder.")] = None,
    max_ms: Annotated[float | None, typer.Option(help="The most ms for one image.")] = None,
    time_limit: Annotated[float | None, typer.Option(help="Seconds to plan the fit for.")] = None,
    precision: Annotated[str, typer.Option(help="auto, int8, bfloat16 or float32.")] = "auto",
    size: Annotated[int | None, typer.Option(help="The input's side, with --backbone.")] = None,
    unlabelled: Unlabelled = None,
    describe: Describe = None,
    positive: Positive = None,
    recall: Recall = None,
    label_column: LabelColumn = None,
    path_column: PathColumn = None,
    group_column: GroupColumn = None,
    encoding: Encoding = None,
    seed: Seed = 0,
    device: Device = "auto",
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Fit a classifier to labelled images, and estimate its accuracy."""
    from fewfit.cli.wording import show_fit
    from fewfit.workflows.fit import fit

    model = fit(
        data,
        output=output,
        test=test,
        effort=effort,
        backbone=backbone,
        tune=tune,
        max_mb=max_mb,
        max_ms=max_ms,
        time_limit=time_limit,
        precision=precision,
        size=size,
        unlabelled=unlabelled or None,
        describe=descriptions(describe),
        positive=positive,
        recall=recall,
        label_column=label_column,
        path_column=path_column,
        group_column=group_column,
        encoding=encoding,
        seed=seed,
        device=device,
        ray=ray,
    )
    show_fit(model, output, as_json)
