import io
import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from fewfit.cli import main

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")

COLOURS = {"blue": (40, 60, 200), "green": (40, 180, 60), "red": (200, 50, 40)}


@pytest.fixture(scope="session", autouse=True)
def _private_store(tmp_path_factory):
    os.environ["FEWFIT_HOME"] = str(tmp_path_factory.mktemp("store"))
    os.environ["FEWFIT_CACHE"] = str(tmp_path_factory.mktemp("features"))


@pytest.fixture(autouse=True)
def _empty_feature_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FEWFIT_CACHE", str(tmp_path_factory.mktemp("features")))


@pytest.fixture(scope="session")
def make_photos():
    """Write class folders of distinct pictures, each class around one colour."""

    def make(folder, count=5, seed=0, colours=COLOURS):
        random = np.random.default_rng(seed)
        for name, colour in colours.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                blotches = (colour + random.normal(0, 25, (6, 6, 3))).clip(0, 255).astype("uint8")
                picture = Image.fromarray(blotches).resize((48, 40), Image.Resampling.BICUBIC)
                picture.save(folder / name / f"{seed}-{number}.png")
        return folder

    return make


def _untrained_encoder(name, size):
    import torch

    from fewfit.backbones.loading import load_backbone
    from fewfit.features.converting import compile_encoder
    from fewfit.features.skeleton import Skeleton

    torch.manual_seed(0)
    # Traced beforehand, as the exporter takes seconds.
    skeleton = Skeleton((Path(__file__).parent / "skeletons" / f"{name}.onnx").read_bytes())
    return compile_encoder(load_backbone(name, size=size, pretrained=False), skeleton=skeleton)


@pytest.fixture(scope="session")
def tiny_encoder():
    """A small convolutional network. Its random weights are enough to tell colours apart."""
    return _untrained_encoder("test_resnet", 64)


@pytest.fixture(scope="session")
def tiny_transformer():
    """The same, for the int8 path."""
    return _untrained_encoder("test_vit", 64)


@pytest.fixture(scope="session")
def tiny_model(tiny_encoder, make_photos, tmp_path_factory):
    import fewfit

    photos = make_photos(tmp_path_factory.mktemp("photos"))
    return fewfit.fit(photos, backbone=tiny_encoder, device="cpu")


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Finished(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def photo():
    """A smooth picture with no symmetry, different for each seed."""

    def make(seed=0, size=(96, 64), cells=7):
        blotches = np.random.default_rng(seed).integers(30, 226, (cells, cells, 3), dtype=np.uint8)
        return Image.fromarray(blotches).resize(size, Image.Resampling.BICUBIC)

    return make


@pytest.fixture(scope="session")
def encode():
    def save(image, kind="PNG", **options):
        file = io.BytesIO()
        image.save(file, kind, **options)
        return file.getvalue()

    return save


@pytest.fixture(scope="session")
def make_files(photo, encode):
    """Write a small PNG under each name; a name that ends in a slash is an empty folder."""
    png = encode(photo(size=(8, 8)))

    def make(root, *names):
        for name in names:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if name.endswith("/"):
                (root / name).mkdir(exist_ok=True)
            else:
                (root / name).write_bytes(png)
        return root

    return make


@pytest.fixture(scope="session")
def make_zip():
    def make(folder, path, prefix=""):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in folder.rglob("*"):
                archive.write(file, prefix + file.relative_to(folder).as_posix())
        return path

    return make
