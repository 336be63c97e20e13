import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fewfit.datasets.augmenting import copies
from fewfit.datasets.benchmarks import load_split
from fewfit.datasets.reading import read_data
from fewfit.errors import InputError
from fewfit.workflows.augment import augment


@pytest.fixture
def data(tmp_path, make_classes):
    return make_classes(tmp_path / "data", ["a", "b"])


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def group_sizes(images):
    assert None not in images.groups
    return sorted(Counter(images.groups).values())


def test_copies_are_turned_and_get_uniform_noise_of_the_papers_strength():
    pixels = np.zeros((64, 64, 3), np.uint8)
    pixels[28:36, 48:56] = 255
    made = dict(copies(Image.fromarray(pixels), np.random.default_rng(0)))
    assert len(made) == 12
    for percent, top in ((10, 25), (25, 63), (50, 127)):
        lower_half = np.asarray(made[f"r045-n{percent}"])[32:]
        assert (lower_half.min(), lower_half.max()) == (0, top)
    spots = {"r045": (17, 46), "r135": (17, 17), "r225": (46, 17), "r315": (46, 46)}
    assert all(np.asarray(made[f"{turn}-n50"])[at].min() == 255 for turn, at in spots.items())


def test_only_training_images_get_copies_and_originals_are_unchanged(cli, tmp_path, make_classes):
    for split in ("train", "val", "test"):
        make_classes(tmp_path / "data" / split, ["a", "b"], count=1)
    result = cli("data", "augment", tmp_path / "data", "-o", tmp_path / "out", "--json").json
    assert (result["originals"], result["copies"]) == (6, 24)
    assert contents(tmp_path / "data").items() <= contents(tmp_path / "out").items()
    read = read_data(tmp_path / "out")
    assert (group_sizes(read.train), len(read.val), len(read.test)) == ([13, 13], 2, 2)


def test_images_with_one_stem_keep_their_own_copies(data, tmp_path):
    Image.open(data / "a" / "0.png").save(data / "a" / "0.jpg")
    (data / "a" / "more").mkdir()
    shutil.copy(data / "a" / "1.png", data / "a" / "more" / "0.png")
    augment(data, tmp_path / "out")
    assert group_sizes(read_data(tmp_path / "out").train) == [13] * 6


def test_a_declared_group_stays_one_group_across_classes(data, tmp_path):
    rows = "path,label,group\na/0.png,a,p\nb/0.png,b,p\na/1.png,a,q\nb/1.png,b,\n"
    (data / "labels.csv").write_text(rows)
    augment(data / "labels.csv", tmp_path / "out")
    assert group_sizes(read_data(tmp_path / "out").train) == [13, 13, 26]


def test_augmenting_twice_keeps_every_descendant_with_its_source(tmp_path, make_classes):
    make_classes(tmp_path / "data", ["a", "b"], count=1)
    augment(tmp_path / "data", tmp_path / "once")
    augment(tmp_path / "once", tmp_path / "twice")
    assert group_sizes(read_data(tmp_path / "twice").train) == [169, 169]


def test_labels_that_are_no_folder_names_survive_and_stay_inside(data, tmp_path):
    (data / "labels.csv").write_text("path,label\na/0.png,../up\nb/0.png,=1+1\n")
    augment(data / "labels.csv", tmp_path / "out")
    assert read_data(tmp_path / "out").train.classes == ("../up", "=1+1")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "out"]


def test_packed_arrays_become_image_files(tmp_path, make_mnist):
    digits = make_mnist(tmp_path / "idx")
    augment(tmp_path / "idx", tmp_path / "out")
    saved = Image.open(tmp_path / "out" / "test" / "3" / "3.png").convert("L")
    assert np.array_equal(saved, digits["t10k"][3])


def test_the_seed_decides_the_noise_and_an_earlier_output_is_replaced(data, tmp_path):
    def run(seed):
        augment(data, tmp_path / "out", seed=seed)
        return contents(tmp_path / "out")[Path("a/0.fewfit-copy-r045-n10.png")]

    assert run(0) == run(0) != run(1)


def test_an_output_that_the_user_added_to_is_left_alone(data, tmp_path):
    augment(data, tmp_path / "out")
    (tmp_path / "out" / "a" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="left as it is"):
        augment(data, tmp_path / "out")


def test_the_output_never_overlaps_the_data(data, tmp_path):
    augment(data, tmp_path / "out")
    for source, output in ((data, data / "more"), (tmp_path / "out", tmp_path / "out")):
        with pytest.raises(InputError, match="overlaps"):
            augment(source, output)


def test_an_unreadable_image_is_skipped_and_named(data, tmp_path):
    (data / "a" / "0.png").write_bytes(b"broken")
    done = augment(data, tmp_path / "out")
    assert (done.originals, [Path(file.path).name for file in done.skipped]) == (3, ["0.png"])


def test_episodes_are_drawn_from_originals_only(data, tmp_path):
    augment(data, tmp_path / "out")
    assert len(load_split(tmp_path / "out", "all")) == 4
