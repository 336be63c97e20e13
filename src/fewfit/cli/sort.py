"""fewfit sort"""

import csv
import shlex
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.shared import Device, Json, Seed, show

Classes = Annotated[
    str | None,
    typer.Option(metavar="A,B,C", help='The classes, in plain words. Quote a comma: a,"b, c".'),
]
Link = Annotated[bool, typer.Option("--link", help="Make symbolic links in place of copies.")]
Effort = Annotated[
    str | None, typer.Option(help="balanced, the default, or fast, which understands no names.")
]
Backbone = Annotated[
    list[str] | None, typer.Option(help="A network of your own choice; give it again for more.")
]


def register(app: typer.Typer) -> None:
    app.command()(sort)


def split_names(text: str) -> list[str]:
    cells = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True), [])
    return [cell for cell in cells if cell.strip()]


def sort(
    images: Annotated[Path, typer.Argument(help="A folder, zip or table of images.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Gets a folder for each class.")],
    classes: Classes = None,
    model: Annotated[Path | None, typer.Option(help="Sort with this model instead.")] = None,
    link: Link = False,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Copy images with no labels into a folder for each class, from the classes' names alone."""
    from fewfit.cli.wording import warn_of_skipped
    from fewfit.workflows.sort import sort

    names = None if classes is None else split_names(classes)
    result = sort(images, names, model=model, output=output, link=link, seed=seed, device=device)
    statuses = Counter(each.status for each in result.images)
    # The page writes only where its command allows, so the command allows all that it offers.
    subject = [model, images] if model else [images, "--classes", classes, "-o", f"{output}-model"]
    folders = ["--sorted", output, *(["--link"] if link else [])]
    how, words = "label a few", ["serve", *subject, *folders]
    if model and not model.is_dir():  # the page labels with neither an export nor a hub's model
        how, words = "check a few rows of that table, then", ["evaluate", model, result.table]
    check = shlex.join(map(str, ["fewfit", *words]))
    note = f"No accuracy is known yet for these images. To get one, {how}:\n  {check}"
    width, total = len(f"{max(result.counts.values()):,}"), sum(result.counts.values())
    doubts = [
        f"{statuses[it]:,} {it}" for it in ("unsure", "unfamiliar", "unreadable") if statuses[it]
    ]
    lines = [
        f"Sorted {total:,} images into {output}:",
        *(f"  {count:{width},}  {name}" for name, count in result.counts.items()),
        f"{result.table} lists them all{': ' if doubts else ''}{', '.join(doubts)}.",
        note,
    ]
    summary = {"images": total, "classes": result.counts, "statuses": statuses, "accuracy": None}
    summary |= {"transductive": not model, "output": output, "table": result.table, "notes": [note]}
    warn_of_skipped(skipped := [asdict(each) for each in result.skipped])
    show(as_json, {**summary, "skipped": skipped}, "\n".join(lines))
