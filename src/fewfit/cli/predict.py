"""fewfit predict"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from fewfit.cli.reading import Encoding, PathColumn
from fewfit.cli.shared import Device, Json, Model, Ray, Seed, show


class _Predict(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer has no option whose value may be left out, so fill in that of --joint."""
        filled = list(args)
        for position, (word, after) in enumerate(zip(args, [*args[1:], "-"], strict=False)):
            if word == "--joint" and (after.startswith("-") or Path(after).exists()):
                filled[position] = "--joint=neighbours"
        return super().parse_args(ctx, filled)


def register(app: typer.Typer) -> None:
    app.command(cls=_Predict)(predict)


def predict(
    model: Model,
    inputs: Annotated[list[Path], typer.Argument(help="Images, folders, zips or tables.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The CSV file; else standard output.")
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each class.")
    ] = False,
    joint: Annotated[
        str | None,
        typer.Option(
            metavar="[METHOD]",
            help="Label the images together: by neighbours, or a transductive head such as gscm.",
        ),
    ] = None,
    path_column: PathColumn = None,
    encoding: Encoding = None,
    seed: Seed = 0,
    device: Device = "auto",
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Label new images, with a confidence and a status for each."""
    from fewfit.cli.wording import warn_of_skipped
    from fewfit.workflows.predict import label_files

    done = label_files(
        model,
        inputs,
        output,
        as_rows=as_json,
        probabilities=probabilities,
        joint=joint or False,
        path_column=path_column,
        encoding=encoding,
        device=device,
        ray=ray,
    )
    result = done.summary()
    warn_of_skipped(result["skipped"])
    if as_json or output:
        statuses = ", ".join(f"{count} {status}" for status, count in done.statuses.most_common())
        text = f"Wrote {done.statuses.total()} rows to {output}: {statuses}."
        show(as_json, result, text)
