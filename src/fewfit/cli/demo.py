"""fewfit demo"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.shared import Device, Json, Seed, show


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to work in.")] = Path(
        "fewfit-demo"
    ),
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Fit, evaluate and predict on handwritten digits. Downloads one network, once."""
    from fewfit.report.summary import summarise
    from fewfit.workflows.demo import demo

    done = demo(output, seed=seed, device=device)
    model, new = (shlex.quote(str(output / name)) for name in ("model", "new"))
    text = f"""\
Estimated accuracy, from the {len(done.model.training_set)} training images: {done.model.estimate}
Accuracy on {len(done.evaluation.labels)} other images: {done.evaluation.estimate}
Labels of {done.statuses.total()} new images: {output / "labels.csv"}
Report: {output / "model.report.html"}

Try next:
  fewfit predict {model} {new}
  fewfit export {model} -o digits.onnx
  fewfit fit YOUR_PHOTOS -o model    (one folder for each class)"""
    result = {
        "output": output,
        "fit": summarise(done.model),
        "evaluate": done.evaluation.summary(),
        "predict": done.statuses,
    }
    show(as_json, result, text)
