"""fewfit classes"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.shared import Json, show
from fewfit.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(classes)


def classes(
    model: Annotated[Path, typer.Argument(help="The model's folder.")],
    rename: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Give a class a new name.")
    ] = None,
    merge: Annotated[
        list[str] | None, typer.Option(metavar="CLASS=INTO", help="Give its images to another.")
    ] = None,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="Forget a class and its images.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save here, and leave MODEL as it is.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List a model's classes, or rename, merge and remove them."""
    from fewfit.cli.wording import show_fit
    from fewfit.files import locked
    from fewfit.workflows.classes import edit_classes
    from fewfit.workflows.saving import as_classifier, checked_folder

    if not (rename or merge or remove):
        if output:
            raise InputError("There is nothing to save. Give --rename, --merge or --remove.")
        opened = as_classifier(model)
        counts = Counter(opened.names[label] for label in sorted(opened.training_set.labels))
        lines = [f"{count:6,}  {name}" for name, count in counts.items()]
        # A model that was shared without its images does not know how many there were.
        result = {"classes": counts or dict.fromkeys(opened.names)}
        return show(as_json, result, "\n".join(lines or opened.names))
    with locked(checked_folder(output or model)):
        opened = as_classifier(model)
        renamed, merged = _pairs(rename or (), opened.names), _pairs(merge or (), opened.names)
        edited = edit_classes(
            opened, rename=renamed, merge=merged, remove=remove or (), output=output or model
        )
    show_fit(edited, output or model, as_json)


def _pairs(texts: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """A class may have `=` in its own name."""
    pairs = {}
    for text in texts:
        if "=" not in text:
            raise InputError(f"{text!r} needs an = between the two names, as in cat=Cat.")
        starts = (name for name in names if text.startswith(f"{name}="))
        old = max(starts, key=len, default=text.partition("=")[0])
        if old in pairs:
            raise InputError(f"The class {old!r} is changed twice. Give one change for it.")
        pairs[old] = text[len(old) + 1 :]
    return pairs
