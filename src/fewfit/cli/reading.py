"""The options of every command that reads data. Together they make a `ReadingOptions`."""

from typing import Annotated

import typer


def _option(text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="NAME", help=text, rich_help_panel="Reading tables")


LabelColumn = Annotated[str | None, _option("The table's column of labels.")]
PathColumn = Annotated[str | None, _option("The table's column of images.")]
GroupColumn = Annotated[
    str | None, _option("The column of what belongs together, such as a patient; or none.")
]
Encoding = Annotated[str | None, _option("Of tables and of names in a zip, such as cp1251 or gbk.")]
