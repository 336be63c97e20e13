"""The folder that `export --web` writes around an ONNX file. docs/export.md describes it."""

import json
import shutil
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fewfit.classifier.classifier import Classifier
from fewfit.errors import InputError
from fewfit.files import check_output, is_litter
from fewfit.inputs.outputs import output_kind
from fewfit.runtime.exported import Exported

FORMAT = 1
MODEL_FILE, RECORD_FILE, RUNTIME_FOLDER = "model.onnx", "classifier.json", "onnxruntime"
PAGE_FOLDER = Path(__file__).with_name("web")
_PACKAGE_FILE = "package.json"
_INSTALLED = {RUNTIME_FOLDER, "node_modules", "package-lock.json"}  # by `npm install`


def check_bundle_output(folder: Path) -> None:
    """Refuse a place that holds anything but a bundle as it was written and installed."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, and --web writes a folder. Choose another path.")
    if folder.resolve() == Path.cwd():
        raise InputError("A web bundle cannot replace the working folder. Name a folder for it.")
    check_output(folder, lambda found: output_kind(found) == "web bundle", "web bundle")
    if (folder / RECORD_FILE).exists() and (own := _own_work(folder)):
        raise InputError(
            f"{folder / own[0]} was added or edited, and would be lost. Export to another "
            f"folder, and copy {MODEL_FILE} and {RECORD_FILE} from there."
        )


def _own_work(folder: Path) -> list[str]:
    try:
        written = dict(json.loads((folder / RECORD_FILE).read_bytes())["page"])
    except (ValueError, KeyError, TypeError):
        return [RECORD_FILE]
    return sorted(
        path.name
        for path in folder.iterdir()
        if path.name not in {MODEL_FILE, RECORD_FILE, *_INSTALLED} and not is_litter(path.name)
        if not path.is_file() or _checksum(path) != written.get(path.name)
    )


def check_suits_browsers(model: Classifier) -> None:
    if any(model.preprocessing.scale):
        raise InputError(
            "The model learnt from 16-bit or float images, or stacks of bands, which a browser "
            "cannot read. Use `fewfit serve`, or fit on 8-bit copies."
        )


def write_bundle(model: Classifier, exported: Exported, folder: Path, earlier: Path) -> None:
    """Fill the `folder` of an exported file. The runtime of an `earlier` bundle carries over."""
    page = sorted(path for path in PAGE_FOLDER.iterdir() if not is_litter(path.name))
    for path in page:
        shutil.copyfile(path, folder / path.name)
    record = {
        "format": FORMAT,
        "kind": "fewfit web bundle",
        **_rules(model, exported),
        "bytes": (folder / MODEL_FILE).stat().st_size,
        "checksum": f"{zlib.crc32((folder / MODEL_FILE).read_bytes()):08x}",
        "page": {path.name: _checksum(path) for path in page},
    }
    (folder / RECORD_FILE).write_text(json.dumps(record, indent=2), encoding="ascii")
    has_runtime = (earlier / RUNTIME_FOLDER).is_dir() and (earlier / _PACKAGE_FILE).is_file()
    if has_runtime and _checksum(earlier / _PACKAGE_FILE) == _checksum(folder / _PACKAGE_FILE):
        shutil.copytree(earlier / RUNTIME_FOLDER, folder / RUNTIME_FOLDER)


def _rules(model: Classifier, exported: Exported) -> dict[str, Any]:
    about, decision = exported.metadata, model.decision
    return {
        "classes": about.classes,
        "preprocessing": about.preprocessing.model_dump(include={"size", "interpolation"}),
        "unsure_below": about.unsure_below,
        "unfamiliar_above": 0,
        # For people: the graph has the threshold in it.
        "positive": decision and {"class": decision.positive, "recall": decision.recall},
        "estimate": model.estimate and asdict(model.estimate),
        "licences": about.licences,
        "opset": about.opset,
    }


def _checksum(path: Path) -> str:
    """Git on Windows may change the line ends, which is no edit."""
    data = path.read_bytes().replace(b"\r\n", b"\n")
    return f"{zlib.crc32(data):08x}"
