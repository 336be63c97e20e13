"""Layouts and tables as public data sets have them."""

import pytest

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
