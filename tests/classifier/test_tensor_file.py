import tracemalloc
import zlib

import numpy as np
import pytest
import safetensors.numpy

from fewfit.classifier.tensor_file import write_tensors


def test_a_file_has_the_usual_permissions_its_checksum_and_strided_values(tmp_path):
    turned, path = np.arange(6.0).reshape(2, 3).T, tmp_path / "tensors"
    assert write_tensors(path, {"turned": turned}) == zlib.crc32(path.read_bytes())
    assert (safetensors.numpy.load_file(path)["turned"] == turned).all()
    (tmp_path / "usual").touch()
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_the_features_are_not_copied(tmp_path):
    features = np.zeros(100_000_000, np.uint8)
    tracemalloc.start()
    write_tensors(tmp_path / "tensors", {"features": features})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 2


def test_a_full_disk_is_an_error_of_the_system(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match="tensors could not be written"):
            write_tensors(tmp_path / "tensors", {"features": np.zeros(1_000_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
