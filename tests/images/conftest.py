import io
import zipfile

import numpy as np
import pytest
from PIL import Image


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
