"""Frames, data sets and Parquet files, made by their own libraries."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

from fewfit.errors import InputError
from fewfit.images.decode import thumbnail
from fewfit.images.sources import absolute, as_source, content_hash, source_name
from fewfit.inputs.finding import find_images

COLUMNS = {
    "file": ["1.png", "2.png", None, "3.png"],
    "class": [1, None, 2, 2],
    "video": list("ppqq"),
}


def same(source, image):
    return np.array_equal(thumbnail(source, 999), image)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_is_a_table(library, here, read):
    frame = pytest.importorskip(library).DataFrame(COLUMNS)
    here("1.png 2.png 3.png")
    found = read(frame)
    assert (found.train, found.groups) == ("1.png=1 3.png=2", ("p", "q"))
    assert found.left["2.png"] == "has no label (row 1)"
    assert read(frame, "video").labels == read(frame, list("ppqq")).labels == tuple("ppq")
    assert list(find_images(frame)) == [Path("1.png"), Path("2.png"), b"", Path("3.png")]


def test_a_frame_may_hold_images_and_boxes_or_have_paths_as_its_index(here, read, photo):
    pandas = pytest.importorskip("pandas")
    columns = {"image": [photo(), photo()], "label": ["a", "b"], "x": 1, "y": 2, "w": 9, "h": 8}
    (_, box) = read(pandas.DataFrame(columns)).data.train.sources
    assert same(box, photo().crop((1, 2, 10, 10)))
    here("1.png")
    assert read(pandas.DataFrame({"label": ["a"]}, index=["1.png"])).train == "1.png=a"


@pytest.fixture
def dataset(photo):
    datasets = pytest.importorskip("datasets")
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=["cat", "dog"])}
    columns = {"image": [photo(seed) for seed in range(3)], "label": [1, 0, -1]}
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def test_a_hugging_face_data_set_brings_its_class_names_and_splits(dataset, read, photo):
    from datasets import DatasetDict

    turned = dataset.select([1, 0]).with_transform(lambda batch: 1 / 0)
    found = read(DatasetDict(train=turned, validation=dataset, test=dataset.select([2])))
    assert (found.labels, found.data.val.labels) == (("cat", "dog"), ("dog", "cat"))
    assert found.left["test"] == "has no labels"
    assert same(found.data.train.sources[0], photo(1))
    assert same(pickle.loads(pickle.dumps(absolute(list(find_images(dataset))[2]))), photo(2))


def test_parquet_shards_of_images_are_read_in_any_order(dataset, here, read, photo):
    here("", {"data/README.md": "text"})
    for name in ("train-00000-of-00002", "train-00001-of-00002", "test-00000-of-00001"):
        dataset.to_parquet(f"data/{name}.parquet")
    found = read(".")
    assert (found.labels, len(found.data.test)) == (("dog", "cat") * 2, 2)
    second = found.data.train.sources[1]
    assert source_name(second) == "data/train-00000-of-00002.parquet#image=1"
    assert as_source(source_name(second)) == pickle.loads(pickle.dumps(second)) == second
    assert same(second, photo(1)) and same(found.data.train.sources[0], photo(0))
    assert len({content_hash(source) for source in find_images("data")}) == 3


def test_a_parquet_table_of_paths_is_read_or_names_what_it_needs(here, read, monkeypatch):
    pytest.importorskip("polars").DataFrame(COLUMNS).write_parquet("t.parquet")
    here("1.png 2.png 3.png", {"broken.parquet": "text"})
    assert read("t.parquet").train == "1.png=1 3.png=2"
    with pytest.raises(InputError, match="Cannot read the table broken"):
        read("broken.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r"fewfit\[parquet\]"):
        read("t.parquet")


def test_torchvisions_data_sets_are_read_without_their_transforms(here, read):
    from torch.utils.data import Subset
    from torchvision import datasets, transforms

    here("a/1.png a/2.png b/3.png")
    folder = datasets.ImageFolder(".", transforms.ToTensor())
    assert read(Subset(folder, [2, 0])).train == "b/3.png=b a/1.png=a"
    fake = datasets.FakeData(3, (3, 8, 8), 2, transforms.Resize(4))
    fake.classes = ["zero", "one"]
    found = read(fake)
    assert found.labels == tuple(fake.classes[label] for _, label in fake)
    assert [thumbnail(source, 99).size for source in find_images(fake + fake)] == [(8, 8)] * 6
    assert fake[0][0].size == (4, 4)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    ("labels", "are_integers"),
    [([1, None, -2], True), (["1", "2", "2"], False), ([1.0, 0.5, 1.0], False)],
)
def test_a_frame_says_whether_its_labels_are_integers(library, labels, are_integers, here, read):
    here("1.png 2.png 3.png")
    columns = {"file": ["1.png", "2.png", "3.png"], "label": labels}
    assert read(pytest.importorskip(library).DataFrame(columns)).data.integer_labels == are_integers
