"""`fewfit analyse`: one command for each analysis of the A-MET paper."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from fewfit.cli.episodes import (
    Benchmark,
    Count,
    Data,
    Format,
    Heads,
    Query,
    Shot,
    Split,
    Way,
    given,
)
from fewfit.cli.shared import Device, Json, Seed, show
from fewfit.extras import require

Encoders = Annotated[list[str], typer.Argument(help="Runs' folders, or backbones' names.")]
_FOLDER = typer.Option("--output", "-o", help="A folder for the table, its record and the figure.")
Folder = Annotated[Path, _FOLDER]
OptionalFolder = Annotated[Path | None, _FOLDER]

_COMPARISONS = {
    "tau": "Accuracy against the τ of each run, on validation classes.",
    "cross-domain": "Encoders on another domain's data, with and without GSCM.",
    "shots": "Accuracy from one to five shots.",
    "ways": "Accuracy from five to twenty ways.",
    "base-novel": "Runs on held-out images of their base classes, and on novel classes.",
}
_MAPS = {
    "cam": ("across_encoders", "Class activation maps of the same queries under each encoder."),
    "cam-supports": ("across_supports", "Activation maps of one query against different supports."),
}


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="The tables and figures of the A-MET paper.", no_args_is_help=True)
    group.command()(ablation)
    group.command()(curves)
    for name, summary in _COMPARISONS.items():
        group.command(name, help=summary)(_comparison(name.replace("-", "_")))
    for name, (function, summary) in _MAPS.items():
        group.command(name, help=summary)(_maps(function))
    app.add_typer(group, name="analyse")


def ablation(
    data: Data,
    met: Annotated[str, typer.Option(help="A run trained with meta.method=met.")],
    amet: Annotated[str, typer.Option(help="A run trained with meta.method=amet.")],
    linear: Annotated[str | None, typer.Option(help="By default, AMET/pretrained.")] = None,
    split: Split = None,
    benchmark: Benchmark = None,
    way: Way = None,
    shot: Shot = None,
    query: Query = None,
    count: Count = None,
    heads: Heads = None,
    style: Format = "markdown",
    output: OptionalFolder = None,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Linear, MET and A-MET, with and without GSCM. Each --head adds rows."""
    settings = given(split=split, way=way, shot=shot, query=query, episodes=count, heads=heads)
    settings |= given(met=met, amet=amet, linear=linear, benchmark=benchmark, seed=seed)
    _run("workflows.analyse.ablation", output, style, as_json, data, device=device, **settings)


def curves(
    runs: Annotated[list[Path], typer.Argument(help="Runs' folders.")],
    output: Folder,
    style: Format = "markdown",
    as_json: Json = False,
) -> None:
    """The loss and the validation accuracy of runs, epoch by epoch."""
    _run("analyses.curves.curves", output, style, as_json, runs)


def _comparison(function: str) -> Callable[..., None]:
    def command(
        data: Data,
        encoders: Encoders,
        way: Way = None,
        shot: Shot = None,
        query: Query = None,
        count: Count = None,
        heads: Heads = None,
        style: Format = "markdown",
        output: OptionalFolder = None,
        seed: Seed = 0,
        device: Device = "auto",
        as_json: Json = False,
    ) -> None:
        settings = given(way=way, shot=shot, query=query, episodes=count, heads=heads, seed=seed)
        _run(
            f"workflows.analyse.{function}",
            output,
            style,
            as_json,
            data,
            encoders,
            device=device,
            **settings,
        )

    return command


def _maps(function: str) -> Callable[..., None]:
    def command(
        data: Data,
        encoders: Encoders,
        output: Folder,
        images: Annotated[int | None, typer.Option(min=1, max=50, help="How many to show.")] = None,
        split: Split = "test",
        benchmark: Benchmark = None,
        heads: Heads = None,
        style: Format = "markdown",
        seed: Seed = 0,
        device: Device = "auto",
        as_json: Json = False,
    ) -> None:
        require("torch", "Drawing activation maps")
        settings = given(images=images, split=split, benchmark=benchmark, heads=heads, seed=seed)
        _run(
            f"analyses.activation.{function}",
            output,
            style,
            as_json,
            data,
            encoders,
            device=device,
            **settings,
        )

    return command


def _run(
    target: str, output: Path | None, style: str, as_json: bool, *inputs: Any, **settings: Any
) -> None:
    """Check the output, import `module.function`, call it, save and print."""
    from fewfit.analyses.output import check_analysis_output
    from fewfit.progress import log

    if output:
        check_analysis_output(output, inputs[0] if isinstance(inputs[0], Path) else None)
    module, function = target.rsplit(".", 1)
    analyse = getattr(importlib.import_module(f"fewfit.{module}"), function)
    analysis = analyse(*inputs, **settings)
    if output:
        analysis.save(output)
        log.info("Saved in %s", output)
    if as_json:
        show(True, analysis.as_json(), "")
    else:
        analysis.table.write(None, style)
