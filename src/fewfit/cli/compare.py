"""fewfit compare"""

from pathlib import Path
from typing import Annotated, Any

import typer

from fewfit.cli.reading import Encoding, GroupColumn, LabelColumn, PathColumn
from fewfit.cli.shared import Device, Json, Ray, Seed, show


def register(app: typer.Typer) -> None:
    app.command()(compare)


def compare(
    data: Annotated[
        list[Path], typer.Argument(help="Folders of classes, tables, zips or data sets' names.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")],
    backbone: Annotated[
        list[str] | None,
        typer.Option(help="A timm name, a run, NAME=FILE, `shortlist` or `paper`. Repeat it."),
    ] = None,
    protocol: Annotated[str, typer.Option(help="probe or finetune.")] = "probe",
    max_mb: Annotated[float | None, typer.Option(help="The most MB of the model's folder.")] = None,
    max_ms: Annotated[float | None, typer.Option(help="The most ms for one image.")] = None,
    size: Annotated[int | None, typer.Option(help="The input's side for every network.")] = None,
    per_class: Annotated[
        int | None, typer.Option(help="Use at most so many images of a class in each split.")
    ] = None,
    tune: Annotated[list[str] | None, typer.Option(help="finetune: head, full or both.")] = None,
    epochs: Annotated[list[int] | None, typer.Option(help="finetune: usually 1 and 10.")] = None,
    rates: Annotated[
        list[float] | None, typer.Option("--rate", help="finetune: usually 1e-2, 1e-3 and 1e-4.")
    ] = None,
    batch_size: Annotated[int | None, typer.Option(help="finetune: usually 10.")] = None,
    trials: Annotated[int | None, typer.Option(help="finetune: repeats; usually 1.")] = None,
    give_up: Annotated[
        bool | None, typer.Option(help="finetune: stop a rate that clearly trails a lower one.")
    ] = None,
    label_column: LabelColumn = None,
    path_column: PathColumn = None,
    group_column: GroupColumn = None,
    encoding: Encoding = None,
    seed: Seed = 0,
    device: Device = "auto",
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Compare pretrained networks on your images and this machine, and recommend one."""
    from dataclasses import asdict

    from fewfit.cli.wording import warn_of_skipped
    from fewfit.report.comparison.text import describe
    from fewfit.workflows.compare import compare

    finetuning: dict[str, Any] = {"tune": tune, "epochs": epochs, "rates": rates}
    finetuning |= {"batch_size": batch_size, "trials": trials, "give_up": give_up}
    comparison = compare(
        data,
        output,
        backbone=backbone,
        protocol=protocol,
        max_mb=max_mb,
        max_ms=max_ms,
        size=size,
        per_class=per_class,
        seed=seed,
        device=device,
        ray=ray,
        label_column=label_column,
        path_column=path_column,
        group_column=group_column,
        encoding=encoding,
        **{name: value for name, value in finetuning.items() if value is not None},
    )
    warn_of_skipped([asdict(file) for dataset in comparison.datasets for file in dataset.skipped])
    report = output / "report.html"
    summary = comparison.summary() | {"report": report}
    show(as_json, summary, f"{describe(comparison)}\nThe charts and all figures are in {report}")
