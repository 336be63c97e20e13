"""The options that `fit` and `teach` share."""

from pathlib import Path
from typing import Annotated

import typer

from fewfit.errors import InputError

Unlabelled = Annotated[
    list[Path] | None,
    typer.Option(metavar="IMAGES", help="More images of the same kind, with no labels."),
]
Describe = Annotated[
    list[str] | None,
    typer.Option(metavar="CLASS=TEXT", help="Better words for a class than its name. Repeatable."),
]
Positive = Annotated[
    str | None, typer.Option(metavar="CLASS", help="A class to catch, at the cost of false alarms.")
]
Recall = Annotated[
    float | None, typer.Option(help="The share of the positive class to catch; 0.9 if left out.")
]


def descriptions(pairs: list[str] | None) -> dict[str, str]:
    described: dict[str, str] = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals or name in described:
            raise InputError(f"--describe {pair}: write CLASS=TEXT, once for each class.")
        described[name] = text
    return described
