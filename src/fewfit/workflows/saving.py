"""A model on disk: its folder with the report beside it, an exported file, or the hub's copy."""

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from fewfit.errors import InputError
from fewfit.progress import log
from fewfit.runtime.predictor import Predictor
from fewfit.shipping import hub

if TYPE_CHECKING:
    from fewfit.classifier.classifier import Classifier


def load(path: str | os.PathLike[str], *, device: str = "auto") -> Predictor:
    """Open a model.

    Args:
        path: A model's folder or an exported `.onnx` file, which need no network connection. Or
            `hf-hub:OWNER/NAME` for a model on the Hugging Face Hub, with `@REVISION` if you like.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`. An exported file runs on the CPU.

    Returns:
        A `Classifier`, or for an exported file a predictor with the same methods for labelling.
    """
    return _opened(path, device, whole=True)


def as_predictor(model: Predictor | str | os.PathLike[str], device: str = "auto") -> Predictor:
    """For one job. A folder's training features are read only if the job asks for them."""
    return _opened(model, device, whole=False)


def as_classifier(model: Predictor | str | os.PathLike[str], device: str = "auto") -> "Classifier":
    """For the jobs that need what only a model's folder holds."""
    from fewfit.classifier.classifier import Classifier

    if not isinstance(opened := _opened(model, device, whole=True), Classifier):
        raise InputError("An exported file cannot do this. Give the model's folder instead.")
    return opened


def as_teachable(model: Predictor | str | os.PathLike[str], device: str = "auto") -> "Classifier":
    """For the jobs that need the training images' features."""
    if not len((opened := as_classifier(model, device)).training_set):
        raise InputError(
            "This needs the features of the model's training images, and it was shared without "
            "them. Ask for a copy pushed with --teachable, or fit a model of your own."
        )
    return opened


def located(model: str | os.PathLike[str]) -> Path:
    """Where a model lies. One on the hub is downloaded first."""
    return hub.download(model) if hub.is_hub_name(model) else Path(model).expanduser()


def _opened(model: Predictor | str | os.PathLike[str], device: str, *, whole: bool) -> Predictor:
    if isinstance(model, Predictor):
        return model
    if (path := located(model)).is_file():
        from fewfit.runtime.exported import Exported

        return Exported(path)
    from fewfit.classifier.classifier import load_classifier

    return load_classifier(path, device, whole=whole)


def report_path(folder: Path) -> Path:
    folder = folder if folder.name not in ("", "..") else folder.resolve()
    return folder.with_name(f"{folder.name}.report.html")


def check_outputs(folder: Path) -> None:
    from fewfit.classifier.storage import check_model_output
    from fewfit.report.model import check_report_output

    if hub.is_hub_name(folder):
        raise InputError(
            "A model cannot be saved straight to the hub. Give -o FOLDER, then use `fewfit push`."
        )
    check_model_output(folder)
    check_report_output(report_path(folder))


def checked_folder(output: str | os.PathLike[str] | None) -> Path | None:
    """Where a model is to be saved, if anywhere. A bad place is refused before the work."""
    if output is None:
        return None
    check_outputs(folder := Path(output).expanduser())
    return folder


def keep_what_was_taught(folder: Path | None, *heirs: "Classifier") -> None:
    """Copy aside a taught model that is to be replaced, if it has a label that no heir has."""
    if not folder:
        return
    from fewfit.classifier.checks import labels_of
    from fewfit.classifier.classifier import load_classifier

    with suppress(InputError):  # there is none, or it is damaged
        earlier = load_classifier(folder, "cpu", whole=False)
        taught = labels_of(earlier) if earlier.settings.get("taught") else {}
        if set(taught.items()).difference(*(labels_of(each).items() for each in heirs)):
            place = folder.resolve()
            names = (place.with_name(f"{place.name}.taught-{number}") for number in count(1))
            kept = shutil.copytree(place, next(each for each in names if not each.exists()))
            log.warning("The earlier model knew labels that this one lacks. It is now %s.", kept)


def save_with_report(model: "Classifier", folder: Path) -> None:
    from fewfit.report.model import fit_report, write_report

    check_outputs(folder)
    model.save(folder)
    write_report(report_path(folder), fit_report(model, folder.resolve().name))
