"""fewfit teach"""

from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.learning import Describe, Positive, Recall, Unlabelled, descriptions
from fewfit.cli.reading import Encoding, GroupColumn, LabelColumn, PathColumn
from fewfit.cli.shared import Device, Json


def register(app: typer.Typer) -> None:
    app.command()(teach)


def teach(
    model: Annotated[Path, typer.Argument(help="The model's folder.")],
    data: Annotated[
        Path | None, typer.Argument(help="More labelled images, of any classes.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save here, and leave MODEL as it is.")
    ] = None,
    unlabelled: Unlabelled = None,
    describe: Describe = None,
    positive: Positive = None,
    recall: Recall = None,
    label_column: LabelColumn = None,
    path_column: PathColumn = None,
    group_column: GroupColumn = None,
    encoding: Encoding = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="By default, the model's own seed.")
    ] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Add images or classes to a model, without its first photos."""
    from fewfit.cli.wording import show_fit
    from fewfit.workflows.teach import teach

    taught = teach(
        model,
        data,
        output=output or model,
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
    )
    show_fit(taught, output or model, as_json)
