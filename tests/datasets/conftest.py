import gzip
import logging
import pickle

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(autouse=True)
def _own_store_and_notes(tmp_path_factory, monkeypatch, caplog):
    monkeypatch.setenv("FEWFIT_HOME", str(tmp_path_factory.mktemp("store")))
    caplog.set_level(logging.INFO, logger="fewfit")


@pytest.fixture(scope="session")
def make_classes():
    """Write a folder of small random pictures for each name."""
    random = np.random.default_rng(0)

    def make(folder, names, count=2):
        for name in names:
            (folder / name).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                pixels = random.integers(0, 256, (12, 12, 3), np.uint8)
                Image.fromarray(pixels).save(folder / name / f"{number}.png")
        return folder

    return make


@pytest.fixture(scope="session")
def make_mnist():
    """Write MNIST's four files, and give the digits of each prefix."""

    def make(folder, ending=".gz"):
        folder.mkdir(parents=True, exist_ok=True)
        random, digits = np.random.default_rng(0), {}
        for prefix, count in (("train", 12), ("t10k", 5)):
            digits[prefix] = random.integers(0, 256, (count, 28, 28), np.uint8)
            labels = np.arange(count, dtype=np.uint8) % 10
            for kind, array in (("images-idx3", digits[prefix]), ("labels-idx1", labels)):
                header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
                data = header + array.tobytes()
                path = folder / f"{prefix}-{kind}-ubyte{ending}"
                path.write_bytes(gzip.compress(data) if ending else data)
        return digits

    return make


@pytest.fixture(scope="session")
def write_batch():
    """Write pictures [n, 32, 32, 3] as CIFAR does: red plane, green plane, blue plane."""

    def write(path, pictures, **fields):
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = np.concatenate([pictures[..., c].reshape(len(pictures), -1) for c in range(3)], 1)
        path.write_bytes(pickle.dumps({"data": rows, **fields}, protocol=2))

    return write
