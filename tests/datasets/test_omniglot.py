import shutil

import numpy as np
import pytest

from fewfit.datasets.benchmarks import load_split
from fewfit.errors import InputError
from fewfit.images.decode import decode

BACKGROUND = {"Greek": 3, "Korean": 3, "Latin": 4, "Sanskrit": 3, "Hebrew": 3}
SMALLEST = {"Braille": 1, "Futurama": 2, "Tagalog": 1, "N_Ko": 2, "Balinese": 2}


def characters(counts):
    return [f"{name}/character{n + 1:02}" for name, count in counts.items() for n in range(count)]


def alphabets(split):
    return {name.split("/")[0] for name in split.classes}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory, make_classes):
    folder = tmp_path_factory.mktemp("omniglot")
    make_classes(folder / "images_background", characters(BACKGROUND | SMALLEST))
    gurmukhi = ["Gurmukhi/character41", "Gurmukhi/character42"]
    make_classes(folder / "images_evaluation", characters({"Angelic": 1, "Keble": 2}) + gurmukhi)
    return folder


@pytest.fixture(scope="module")
def zipped(tmp_path_factory, unpacked):
    folder = tmp_path_factory.mktemp("zips")
    for name in ("images_background", "images_evaluation"):
        shutil.make_archive(folder / name, "zip", unpacked, name)
    return folder


@pytest.fixture
def runs(tmp_path, make_classes):
    for run in ("run01", "run02"):
        make_classes(tmp_path / "runs" / run, ["training", "test"], count=3)
        lines = [f"{run}/test/{n}.png {run}/training/{(n + 1) % 3}.png\n" for n in range(3)]
        (tmp_path / "runs" / run / "class_labels.txt").write_text("".join(lines))
    return tmp_path / "runs"


def test_the_hard_split_validates_on_the_five_smallest_background_alphabets(unpacked):
    train, val, test = (load_split(unpacked, split) for split in ("train", "val", "test"))
    assert train.benchmark == "omniglot-hard"
    assert (alphabets(train), alphabets(val)) == (set(BACKGROUND), set(SMALLEST))
    assert alphabets(test) == {"Angelic", "Gurmukhi", "Keble"}
    assert test.pixels.shape == (10, 28, 28, 3)


def test_zips_give_the_same_split_as_folders(unpacked, zipped):
    plain, packed = load_split(unpacked, "test"), load_split(zipped, "test")
    assert plain.classes == packed.classes
    assert np.array_equal(plain.labels, packed.labels)
    assert np.array_equal(plain.pixels, packed.pixels)


def test_a_drawing_both_zipped_and_unpacked_counts_once(unpacked, zipped, tmp_path):
    for folder in (unpacked, zipped):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    assert len(load_split(tmp_path, "all")) == len(load_split(unpacked, "all")) == 58


def test_the_common_split_cuts_gurmukhi_and_makes_each_turn_a_class(unpacked):
    test = load_split(unpacked, "test", benchmark="omniglot-common")
    assert test.images.classes == ("Gurmukhi/character42", "Keble/character01", "Keble/character02")
    assert len(test.classes) == 12
    assert len(test) == len(test.labels) == len(test.pixels) == len(test.sources) == 24
    upright, turned = (
        test.pixels[test.labels == test.classes.index(f"Keble/character02/{turn}")]
        for turn in ("rot000", "rot090")
    )
    assert np.array_equal(turned, np.rot90(upright, axes=(1, 2)))
    assert alphabets(load_split(unpacked, "val", benchmark="omniglot-common")) == {"Hebrew"}


def test_turned_sources_show_what_the_turned_pixels_do(unpacked):
    test = load_split(unpacked, "test", benchmark="omniglot-common")
    for row in (7, 14, 23):
        decoded = decode(test.sources[row], test.preprocessing).mean(-1)
        assert np.corrcoef(decoded.ravel(), test.pixels[row].mean(-1).ravel())[0, 1] > 0.8


def test_the_common_training_classes_are_found_in_the_hard_test_split(unpacked):
    base = load_split(unpacked, "train", benchmark="omniglot-common").classes
    shared = load_split(unpacked, "test").shared_classes(base)
    assert shared == ("Angelic/character01", "Gurmukhi/character41")
    assert load_split(unpacked, "test", benchmark="omniglot-common").shared_classes(base) == ()


@pytest.mark.parametrize("as_zip", [False, True])
def test_lakes_runs_are_fixed_episodes_that_follow_the_answer_files(runs, as_zip):
    if as_zip:
        runs = shutil.make_archive(runs.parent / "all_runs", "zip", runs)
    split = load_split(runs, "test")
    fixed = split.fixed_episodes
    assert fixed.support.shape == fixed.query.shape == (2, 3)
    assert np.array_equal(split.labels[fixed.support], split.labels[fixed.query])
    support, query = split.sources[fixed.support[1, 0]], split.sources[fixed.query[1, 0]]
    assert str(getattr(support, "member", support)).endswith("run02/training/0.png")
    assert str(getattr(query, "member", query)).endswith("run02/test/2.png")


def test_the_runs_may_share_any_character_of_an_evaluation_alphabet(runs):
    base = ["Greek/character01/rot000", "Angelic/character01/rot090"]
    assert load_split(runs, "test").shared_classes(base) == ("Angelic/character01",)


def test_a_run_without_its_answers_is_named(runs):
    (runs / "run02" / "class_labels.txt").unlink()
    with pytest.raises(InputError, match="run02"):
        load_split(runs, "test")


def test_a_missing_half_of_omniglot_is_reported(zipped):
    with pytest.raises(InputError, match="none of the test classes"):
        load_split(zipped / "images_background.zip", "test")


@pytest.mark.parametrize("parents", [["."], ["train", "test"]])
def test_the_characters_of_one_alphabet_are_an_ordinary_folder(tmp_path, make_classes, parents):
    for parent in parents:
        make_classes(tmp_path / parent, ["character01", "character02"])
    split = load_split(tmp_path, "test")
    assert (split.benchmark, split.classes) == ("folder", ("character01", "character02"))
