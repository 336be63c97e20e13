"""Layouts and tables as public data sets have them."""

import numpy as np
import pytest
from PIL import Image

from fewfit.errors import InputError

NAMESAKES = "cat/1.png cat/2.png dog/1.png dog/2.png dog/3.png"


@pytest.mark.parametrize("given", [".", "labels.csv"])
@pytest.mark.parametrize("cat", ["cat", "mask"])
def test_labels_tell_namesakes_in_class_folders_apart(here, read, given, cat):
    rows = f"filename,class\n1.png,{cat}\n1.png,dog\n2.png,{cat}\n3.png,dog\n"
    here(NAMESAKES.replace("cat", cat), {"labels.csv": rows})
    found = read(given).train.split()
    assert {f"{cat}/1.png={cat}", "dog/1.png=dog", f"{cat}/2.png={cat}"} <= set(found)
    assert all(each.split("/")[0] == each.split("=")[1] for each in found)


def test_a_correction_of_a_namesake_is_not_taken_for_the_other_file(here, read):
    here(NAMESAKES, {"labels.csv": "filename,class\n1.png,dog\n"})
    with pytest.raises(InputError, match="could be"):
        read(".")


def test_one_file_under_two_labels_is_still_refused(here, read):
    here("1.png 2.png", {"labels.csv": "filename,class\n1.png,dog\n1.png,cat\n2.png,cat\n"})
    with pytest.raises(InputError, match="twice"):
        read("labels.csv")


def two_levels(*outer):
    return " ".join(f"{each}/{label}/1.png" for each in outer for label in ("cat", "dog"))


def test_abbreviated_splits_are_splits(here, read):
    here(two_levels("trn", "tst"))
    assert read(".").test == "tst/cat/1.png=cat tst/dog/1.png=dog"


@pytest.mark.parametrize("outer", [("fold1", "fold2"), ("data_batch_1", "data_batch_2")])
def test_numbered_portions_never_become_classes(here, read, outer):
    here(two_levels(*outer))
    assert read(".").labels == ("cat", "dog", "cat", "dog")


def test_classes_that_all_have_the_same_subfolders_are_pointed_out(here, read, caplog):
    here(two_levels("sick", "well"))
    assert read(".").data.train.classes == ("sick", "well")
    assert "each holds cat and dog" in caplog.text


@pytest.mark.parametrize(
    "column", ["source_video", "video_file", "video_path", "patient_nbr", "pat_id", "MRN"]
)
def test_other_spellings_of_a_video_or_a_patient_are_groups(here, read, column):
    rows = "".join(f"{at}.png,{'ab'[at // 4]},v{at // 2}.mp4\n" for at in range(8))
    here(" ".join(f"{at}.png" for at in range(8)), {"labels.csv": f"file,label,{column}\n{rows}"})
    assert len(set(read("labels.csv").groups)) == 4


@pytest.mark.parametrize(
    "mask", ["{}/{}_mask.png", "{}/{}_mask_1.png", "{}/{}-GT.bmp", "{}/masks/{}.png"]
)
def test_masks_among_a_class_are_not_learnt_from(here, read, mask, caplog):
    photos = [(label, name) for label in ("sick", "well") for name in "12"]
    masks = [mask.format(*each) for each in photos]
    here(" ".join([*masks, *("{}/images/{}.png".format(*each) for each in photos)]))
    assert len(read(".").labels) == 8  # while they are photos
    for each in masks:
        Image.fromarray(np.tri(8, dtype=bool)).save(each)
    found = read(".")
    assert found.labels == ("sick", "sick", "well", "well")
    assert found.left == dict.fromkeys(masks, "the mask of a photo with the same name")
    assert "each holds" not in caplog.text


@pytest.mark.parametrize(("is_flat", "used"), [(True, 3), (False, 4)])
def test_a_png_beside_its_jpeg_is_a_mask_if_it_looks_like_one(here, read, photo, is_flat, used):
    here("crack/1.png mask/1.png mask/nose_mask.png")
    photo().save("crack/1.jpg")
    (photo(1).convert("L").point(lambda v: 255 * (v > 190)) if is_flat else photo(1)).save(
        "crack/1.png"
    )
    assert len(read(".").labels) == used


def test_images_and_masks_are_not_two_classes(here, read):
    here("images/1.png masks/1.png")
    with pytest.raises(InputError, match="no classes"):
        read(".")


@pytest.mark.parametrize(
    "form", ["{}/patient0{}/{}.png", "{}/video_{}/frames/{}.png", "{}/person{}_virus_{}.png"]
)
def test_patients_and_videos_in_names_are_groups(here, read, form):
    labels = {1: "sick", 2: "sick", 3: "well", 4: "well"}
    here(" ".join(form.format(label, who, n) for who, label in labels.items() for n in "ab"))
    groups = read(".").groups
    assert (groups[::2], len(set(groups))) == (groups[1::2], 4)
    assert set(read(".", group_column="none").groups) == {None}


def test_folders_of_patients_that_hold_the_classes_are_groups(here, read):
    here(two_levels("patient1", "patient2") + " patient1/cat/2.png")
    found = read(".")
    assert (set(found.labels), len(set(found.groups))) == ({"cat", "dog"}, 2)


def test_a_class_that_is_one_person_has_no_group(here, read):
    here("subject1/subject1_a.png subject1/subject1_b.png subject2/1.png subject2/2.png")
    assert set(read(".").groups) == {None}


def test_numbers_that_start_again_in_the_test_folder_are_other_videos(here, read):
    files = [f"{label}/video{v}/{n}.png" for label in "ab" for v in "12" for n in "12"]
    here(" ".join(f"{split}/{file}" for split in ("train", "test") for file in files))
    found = read(".").data
    assert set(found.train.groups).isdisjoint(found.test.groups)


def test_originals_and_augmentations_are_one_set(here, read):
    here(two_levels("Original_Dataset", "Augmented_Dataset"))
    assert read(".").labels == ("cat", "dog", "cat", "dog")


@pytest.mark.parametrize("inner", ["test", "images"])
def test_test_images_without_labels_are_no_class(here, read, inner):
    here(f"{two_levels('train')} test/{inner}/1.png")
    found = read(".")
    assert (found.test, found.left) == ("", {f"test/{inner}/1.png": "not in a class folder"})


@pytest.mark.parametrize("table", [None, "filename, Unlabeled, a, b\n"])
def test_roboflows_unlabeled_is_no_class(here, read, table):
    here("a/1.png b/2.png Unlabeled/3.png")
    here("", table and {"t.csv": f"{table}1.png,0,1,0\n2.png,0,0,1\n3.png,1,0,0"})
    found = read("t.csv" if table else ".")
    assert found.labels == ("a", "b")
    assert found.left["Unlabeled/3.png"].startswith("has no label")


def test_the_columns_of_a_list_with_spaces_are_not_joined(here, read):
    lists = {
        "splits.txt": "1.png cat train\n2.png dog train\n3.png cat test",
        "cells.txt": "1.png  1.0  mono\n2.png  0.0  mono\n3.png  1.0  poly",
        "words.txt": "1.png red fox\n2.png grey wolf\n3.png red fox",
    }
    here("1.png 2.png 3.png", lists)
    assert read("splits.txt").test == "3.png=cat"
    assert read("words.txt").labels == ("red fox", "grey wolf", "red fox")
    assert read("cells.txt", label_column="column 3").labels == ("mono", "mono", "poly")
    with pytest.raises(InputError, match="could each be the label"):
        read("cells.txt")


@pytest.mark.parametrize("given", [".", "metadata.csv"])
def test_a_sentence_in_a_table_of_ids_is_not_its_header(here, read, given):
    rows = "scan,finding,notes\np1,sick,Image taken late\np2,well,Seen on the third day in bed\n"
    here("images/p1.png images/p2.png", {"metadata.csv": rows})
    with pytest.raises(InputError, match="--path-column"):
        read(given)
    assert read(given, path_column="scan").labels == ("sick", "well")


def test_unknown_patients_are_not_one_patient(here, read):
    rows = "file,label,patient\n1.png,a,NA\n2.png,a,-\n3.png,b,Unknown\n4.png,b,7\n"
    here("1.png 2.png 3.png 4.png", {"t.csv": rows})
    assert read("t.csv").groups == (None, None, None, "7")
