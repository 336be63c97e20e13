import io
import os
import pickle
import shutil
import tarfile

import numpy as np
import pytest

from fewfit.datasets import archives
from fewfit.datasets.pickles import read_pickled_dict
from fewfit.datasets.reading import read_data
from fewfit.errors import InputError
from fewfit.images import limits
from fewfit.inputs.labelled import read_labelled


@pytest.fixture
def cifar(tmp_path, write_batch):
    folder = tmp_path / "cifar-10-batches-py"
    pictures = np.random.default_rng(0).integers(0, 256, (6, 2, 32, 32, 3), np.uint8)
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    for name, pair in zip(names, pictures, strict=True):
        write_batch(folder / name, pair, labels=[1, 0])
    (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": ["ship", "cat"]}))
    return folder, pictures


def write_tar(path, *members):
    with tarfile.open(path, "w") as tar:
        for name, link in members:
            member = tarfile.TarInfo(name)
            if link:
                member.type, member.linkname = tarfile.SYMTYPE, link
            else:
                member.size = 4
            tar.addfile(member, io.BytesIO(b"text"))
    return path


def test_an_ordinary_folder_is_read_as_usual(tmp_path, make_photos):
    assert read_data(make_photos(tmp_path)) == read_labelled(tmp_path)


def test_a_folder_with_a_data_sets_name_wins_over_the_name(tmp_path, make_photos, monkeypatch):
    make_photos(tmp_path / "mini-imagenet")
    monkeypatch.chdir(tmp_path)
    assert read_data("mini-imagenet").train.classes == ("blue", "green", "red")


@pytest.mark.parametrize(("inner", "ending"), [("", ".gz"), ("MNIST/raw", "")])
def test_mnists_official_files_are_read(tmp_path, make_mnist, inner, ending):
    digits = make_mnist(tmp_path / inner, ending)
    data = read_data(tmp_path)
    assert np.array_equal(data.train.sources, digits["train"])
    assert np.array_equal(data.test.sources, digits["t10k"])
    assert data.test.labels == ("0", "1", "2", "3", "4")


def test_one_idx_file_is_read_with_its_labels(tmp_path, make_mnist):
    make_mnist(tmp_path)
    data = read_data(tmp_path / "t10k-images-idx3-ubyte.gz")
    assert (len(data.train), len(data.test)) == (0, 5)


@pytest.mark.parametrize("ending", ["", ".gz"])
@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: b"<html>"])
def test_a_damaged_idx_file_is_named(tmp_path, make_mnist, ending, damage):
    make_mnist(tmp_path, ending)
    path = tmp_path / f"train-images-idx3-ubyte{ending}"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="train-images"):
        read_data(tmp_path)


def test_labels_of_another_count_are_refused(tmp_path, make_mnist):
    make_mnist(tmp_path)
    shutil.copy(tmp_path / "t10k-labels-idx1-ubyte.gz", tmp_path / "train-labels-idx1-ubyte.gz")
    with pytest.raises(InputError, match="one image for each label"):
        read_data(tmp_path)


@pytest.mark.parametrize("archived", [False, True])
def test_cifars_official_files_are_read(tmp_path, cifar, archived):
    folder, pictures = cifar
    if archived:
        folder = shutil.make_archive(tmp_path / "cifar-10-python", "gztar", tmp_path, folder.name)
    data = read_data(folder)
    assert np.array_equal(data.train.sources, pictures[:5].reshape(10, 32, 32, 3))
    assert np.array_equal(data.test.sources, pictures[5])
    assert data.test.labels == ("cat", "ship")


def test_a_missing_cifar_batch_is_named(cifar):
    (cifar[0] / "data_batch_3").unlink()
    with pytest.raises(InputError, match="data_batch_3 is missing"):
        read_data(cifar[0])


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_are_read_from_every_pickle_protocol(tmp_path, protocol):
    values = np.arange(250, 256, dtype=">i4").reshape(2, 3).T
    (tmp_path / "a").write_bytes(pickle.dumps({b"a": values, "b": [np.int64(7)]}, protocol))
    read = read_pickled_dict(tmp_path / "a")
    assert (read["a"].tolist(), read["b"]) == (values.tolist(), [7])


def test_a_pickle_of_python_2_is_read(tmp_path):
    (tmp_path / "a").write_bytes(
        b"\x80\x02}U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b"
        b"\x87R(K\x01K\x02\x85cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xff"
        b"J\xff\xff\xff\xffK\x00tb\x89U\x02\xfe\x07tbs."
    )
    assert read_pickled_dict(tmp_path / "a")["data"].tolist() == [254, 7]


def test_a_pickle_runs_nothing(tmp_path, cifar):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (cifar[0] / "test_batch").write_bytes(pickle.dumps({"data": MakesFolder()}))
    with pytest.raises(InputError, match=r"test_batch.*mkdir"):
        read_data(cifar[0])
    assert not (tmp_path / "made").exists()


def test_an_array_of_objects_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(pickle.dumps({"data": np.array([None])}))
    with pytest.raises(InputError, match="not of integers"):
        read_pickled_dict(tmp_path / "a")


def test_a_tar_writes_nothing_outside_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWFIT_HOME", str(tmp_path / "store"))
    with pytest.raises(InputError, match="Cannot unpack"):
        archives.unpacked(write_tar(tmp_path / "up.tar", ("../../../escaped", "")))
    linked = write_tar(tmp_path / "linked.tar", ("out", str(tmp_path)), ("out/escaped", ""))
    assert (archives.unpacked(linked) / "out" / "escaped").is_file()
    assert not (tmp_path / "escaped").exists()


def test_a_tar_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 6)
    with pytest.raises(InputError, match="Unpack it yourself"):
        read_data(write_tar(tmp_path / "large.tar", ("a", ""), ("b", "")))
