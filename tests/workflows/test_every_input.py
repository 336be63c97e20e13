"""Each kind of input through every command, since each command reads images in its own way."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import fewfit
from fewfit.report.model_pictures import Picture, fill_in
from fewfit.workflows.explain import explain
from fewfit.workflows.export import export
from fewfit.workflows.sort import sort

LABELS = ["dark"] * 3 + ["light"] * 3
HEIGHT, WIDTH = 40, 48


def values(seed, bands):
    """For each of LABELS, float32 [HEIGHT, WIDTH, bands] within 0..1."""
    random = np.random.default_rng(seed)
    for label in LABELS:
        blotches = random.uniform(0, 0.4, (5, 6, bands)) + 0.6 * (label == "light")
        yield blotches.repeat(8, axis=0).repeat(8, axis=1).astype(np.float32)


def pictures(seed):
    return [Image.fromarray((each * 255).astype(np.uint8)) for each in values(seed, 3)]


def paths_in(folder, suffix):
    for at, label in enumerate(LABELS):
        (folder / label).mkdir(parents=True, exist_ok=True)
        yield folder / label / f"{at}{suffix}"


def tiffs(bands, dtype, arrange=lambda array: array, **options):
    def make(folder, seed):
        for path, array in zip(paths_in(folder, ".tif"), values(seed, bands), strict=True):
            tifffile.imwrite(path, arrange((array * 4000).astype(dtype)), **options)
        return folder

    return make


def planes(array):
    return np.moveaxis(array, 2, 0)


def photos(folder, seed):
    for path, picture in zip(paths_in(folder, ".png"), pictures(seed), strict=True):
        picture.save(path)
    return folder


def zipped(make):
    return lambda folder, seed: Path(shutil.make_archive(folder, "zip", make(folder, seed)))


def boxed(make):
    def with_table(folder, seed):
        files = sorted(make(folder, seed).glob("*/*"))
        rows = [(file.relative_to(folder), file.parent.name, 3, 2, 41, 37) for file in files]
        with (folder / "boxes.csv").open("w", newline="") as table:
            csv.writer(table).writerows([("path", "label", "xmin", "ymin", "xmax", "ymax"), *rows])
        return folder / "boxes.csv"

    return with_table


def frame(library):
    def make(folder, seed):
        files = list(map(str, sorted(photos(folder, seed).glob("*/*"))))
        return pytest.importorskip(library).DataFrame({"file": files, "label": LABELS})

    return make


def hugging_face(_, seed):
    datasets = pytest.importorskip("datasets")
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=["dark", "light"])}
    columns = {"image": pictures(seed), "label": LABELS}
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def parquet(folder, seed):
    hugging_face(folder, seed).to_parquet(path := folder.with_suffix(".parquet"))
    return path


def image_folder(folder, seed):
    from torchvision.datasets import ImageFolder

    return ImageFolder(photos(folder, seed))


SATELLITE = tiffs(13, np.uint16, photometric="minisblack", planarconfig="contig")
KINDS = {
    "13 bands": SATELLITE,
    "13 planes": tiffs(13, np.int16, planes, photometric="minisblack", planarconfig="separate"),
    "a page for each row": tiffs(13, np.uint16, photometric="minisblack"),
    "2 channels": tiffs(2, np.uint16, planes, imagej=True, metadata={"axes": "CYX"}),
    "depth": tiffs(5, np.uint16, planes, ome=True, metadata={"axes": "ZYX"}),
    "float colour": tiffs(3, np.float32, photometric="rgb"),
    "float64 grey": tiffs(1, np.float64, np.squeeze),
    "16-bit colour": tiffs(3, np.uint16, planes, photometric="rgb", planarconfig="separate"),
    "zip": zipped(photos),
    "zip of bands": zipped(SATELLITE),
    "boxes": boxed(photos),
    "boxes of bands": boxed(SATELLITE),
    "pandas": frame("pandas"),
    "polars": frame("polars"),
    "Hugging Face": hugging_face,
    "Parquet": parquet,
    "torchvision": image_folder,
    "arrays of bands": lambda _, seed: list(values(seed, 6)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_serves_every_command(kind, capfd):
    first, second = (KINDS[kind](Path(f"data{seed}"), seed) for seed in (1, 2))
    labels = LABELS if isinstance(first, list) else None
    model = fewfit.fit(first, labels, effort="fast", output="model")
    assert (len(model.training_set), model.record.skipped) == (6, ())
    assert set(model.training_set.signatures[:, 0]) == {35 if "boxes" in kind else HEIGHT}

    shown = [Picture(model.record.sources[0], "", how) for how in ("large", "as input")]
    fill_in(shown, model.preprocessing, None)
    assert all(picture.address for picture in shown)

    export("model", "model.onnx", check=second)
    for saved in ("model", "model.onnx"):
        assert fewfit.evaluate(saved, second, labels).summary()["right"] == 6
        assert fewfit.evaluate(saved, first, labels).protocol == "training"
        assert [each.label for each in fewfit.predict(saved, second)] == LABELS
    assert next(iter(explain("model", second))).picture
    if isinstance(second, Path) and (second.is_dir() or second.suffix == ".zip"):
        assert sort(second, model="model", output="sorted").counts == {"dark": 3, "light": 3}

    assert len(fewfit.teach("model", second, labels, output="model").training_set) == 12
    assert "samples per pixel" not in capfd.readouterr().err
