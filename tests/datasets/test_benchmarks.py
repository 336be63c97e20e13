import pickle
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fewfit.datasets.benchmarks import default_preprocessing, load_split
from fewfit.datasets.class_lists import published_splits
from fewfit.datasets.class_splits import SPLITS, by_seeded_draw
from fewfit.datasets.locations import image_set
from fewfit.errors import InputError


def published(benchmark, split):
    return tuple(name for name, side in published_splits(benchmark).items() if side == split)


def numbered(count):
    return [f"kind{number:02}" for number in range(count)]


@pytest.mark.parametrize(
    ("benchmark", "sizes"),
    [
        ("mini-imagenet", [64, 16, 20]),
        ("cifar-fs", [64, 16, 20]),
        ("tiered-imagenet", [351, 97, 160]),
        ("cub", [140, 30, 30]),
    ],
)
def test_the_class_lists_have_their_published_sizes(benchmark, sizes):
    counts = Counter(published_splits(benchmark).values())
    assert [counts[split] for split in SPLITS] == sizes


@pytest.mark.parametrize("layout", ["split folders", "one folder", "tables", "zip", "pickles"])
def test_every_layout_of_mini_imagenet_gives_the_published_classes(tmp_path, make_classes, layout):
    data = tmp_path / "mini"
    (data / "images" if layout in ("tables", "zip") else data).mkdir(parents=True)
    for split in SPLITS:
        names = published("mini-imagenet", split)
        if layout == "pickles":
            images = np.zeros((len(names), 8, 8, 3), np.uint8)
            stored = {"image_data": images, "class_dict": {n: [i] for i, n in enumerate(names)}}
            (data / f"mini-imagenet-cache-{split}.pkl").write_bytes(pickle.dumps(stored))
        elif layout in ("tables", "zip"):
            for name in names:
                Image.new("RGB", (8, 8)).save(data / "images" / f"{name}00000001.jpg")
        else:
            make_classes(data / split if layout == "split folders" else data, names, count=1)
        rows = "".join(f"{name}00000001.jpg,{name}\n" for name in names)
        (data / f"{split}.csv").write_text(f"filename,label\n{rows}")
    if layout == "zip":
        data = shutil.make_archive(data, "zip", tmp_path, "mini")
    test = load_split(data, "test")
    assert (test.benchmark, test.classes) == ("mini-imagenet", published("mini-imagenet", "test"))
    assert test.pixels.shape == (20, 84, 84, 3)
    assert len(load_split(data, "train").classes) == 64


def test_a_table_that_lists_a_missing_image_names_it(tmp_path, make_classes):
    make_classes(tmp_path, ["images"])
    (tmp_path / "train.csv").write_text("filename,label\n0.png,a\ngone.png,b\n")
    with pytest.raises(InputError, match=r"gone\.png"):
        load_split(tmp_path, "train")


def test_tiered_imagenet_is_picked_out_of_imagenets_training_images(tmp_path, make_classes):
    names = [*published("tiered-imagenet", "val"), "n15075141"]
    make_classes(tmp_path / "train", names, count=1)
    make_classes(tmp_path / "val", names, count=1)
    val = load_split(tmp_path, "val", benchmark="tiered-imagenet")
    assert val.classes == published("tiered-imagenet", "val")
    assert {source.parent.parent.name for source in val.sources} == {"train"}


def test_cub_is_read_from_its_official_archive(tmp_path, make_classes):
    names = ["001.Black_footed_Albatross", *(f"{n:03}.Bird" for n in range(2, 201))]
    make_classes(tmp_path / "CUB_200_2011" / "images", names, count=1)
    (tmp_path / "CUB_200_2011" / "classes.txt").write_text("1 001.Black_footed_Albatross\n")
    archive = shutil.make_archive(tmp_path / "cub", "gztar", tmp_path, "CUB_200_2011")
    everything, test = load_split(archive, "all"), load_split(archive, "test")
    assert (everything.benchmark, len(everything.classes)) == ("cub", 200)
    assert tuple(name[:3] for name in test.classes) == published("cub", "test")


def test_a_partial_copy_is_said_not_to_be_the_benchmark(tmp_path, make_classes, caplog):
    split = load_split(make_classes(tmp_path, ["Crow", "Wren"]), "all", benchmark="cub")
    assert split.classes == ("Crow", "Wren")
    assert "These 2 classes are not the 200 of cub" in caplog.text


def test_cifar_fs_pools_both_halves_of_cifar_100(tmp_path, write_batch):
    names = sorted(published_splits("cifar-fs"))
    for half in ("train", "test"):
        write_batch(
            tmp_path / half, np.zeros((100, 32, 32, 3), np.uint8), fine_labels=[*range(100)]
        )
    (tmp_path / "meta").write_bytes(pickle.dumps({"fine_label_names": names}))
    val = load_split(tmp_path, "val")
    assert (val.benchmark, val.classes) == ("cifar-fs", published("cifar-fs", "val"))
    assert val.pixels.shape == (32, 32, 32, 3)


def test_a_few_classes_with_cifar_names_are_an_ordinary_folder(tmp_path, make_classes):
    assert load_split(make_classes(tmp_path, ["apple", "pear"]), "all").benchmark == "folder"


def test_a_small_folder_is_tested_on_all_its_classes_and_says_so(tmp_path, make_classes, caplog):
    test = load_split(make_classes(tmp_path, numbered(6)), "test")
    assert (test.name, len(test.classes)) == ("all", 6)
    assert "using all 6" in caplog.text


def test_a_large_folder_holds_test_classes_back_only_from_its_own_encoder(tmp_path, make_classes):
    make_classes(tmp_path, numbered(20), count=1)
    base = load_split(tmp_path, "train").classes
    novel = load_split(tmp_path, "test", trained_on=base)
    assert (len(base), len(novel.classes), novel.shared_classes(base)) == (10, 5, ())
    assert len(load_split(tmp_path, "test", trained_on=()).classes) == 20


def test_a_folders_own_class_splits_are_kept(tmp_path, make_classes):
    make_classes(tmp_path / "train", numbered(4))
    make_classes(tmp_path / "test", ["x", "y"])
    train, val, test = (load_split(tmp_path, split, trained_on=()) for split in SPLITS)
    assert test.classes == ("x", "y")
    assert sorted(train.classes + val.classes) == numbered(4)


def test_a_class_that_is_both_base_and_novel_is_refused(tmp_path, make_classes):
    make_classes(tmp_path / "train", ["a", "b", "c"])
    make_classes(tmp_path / "test", ["c", "d"])
    with pytest.raises(InputError, match="train and test splits both have 'c'"):
        load_split(tmp_path, "train")


def test_splits_of_images_are_pooled(tmp_path, make_classes):
    for split in ("train", "test"):
        make_classes(tmp_path / split, ["a", "b"])
    assert len(load_split(tmp_path, "test")) == 8


@given(st.sets(st.text(min_size=1, max_size=4), min_size=1, max_size=40))
def test_a_seeded_draw_puts_each_class_on_one_side_whatever_the_order(names):
    def draw(order):
        parts = by_seeded_draw(image_set((b"", name) for name in order))
        return {split: part.classes for split, part in parts.items()}

    drawn = draw(sorted(names))
    assert sorted(name for classes in drawn.values() for name in classes) == sorted(names)
    assert drawn == draw(sorted(names, reverse=True))


def test_photos_are_tested_at_92_pixels_and_the_central_84():
    preprocessing = default_preprocessing("mini-imagenet", training=False)
    assert (preprocessing.size, round(preprocessing.size / preprocessing.crop)) == (84, 92)


@pytest.mark.parametrize(
    ("folder", "options", "message"),
    [
        ("", {"split": "novel"}, "Unknown split 'novel'"),
        ("", {"split": "test", "benchmark": "coco"}, "Unknown benchmark 'coco'"),
        ("", {"split": "test", "benchmark": "omniglot-hard"}, "no images of omniglot-hard"),
        ("", {"split": "test", "benchmark": "mini-imagenet"}, "none of the test classes"),
        ("gone", {"split": "test"}, "does not exist"),
    ],
)
def test_a_wrong_request_is_explained(tmp_path, make_classes, folder, options, message):
    with pytest.raises(InputError, match=message):
        load_split(make_classes(tmp_path, ["a", "b"]) / folder, **options)
