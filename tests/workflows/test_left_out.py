"""What a figure leaves out is accounted for."""

import shutil
from pathlib import Path

import fewfit


def test_each_test_image_that_is_left_out_is_named(photos, make_photos):
    train, new = sorted(photos.glob("*/*.png")), make_photos(Path("new"), seed=1)
    first, second = sorted(new.glob("*/*.png"))[:2]
    rows = [f"{file},{file.parent.name},{'ann' * (file == train[1])}" for file in train]
    Path("train.csv").write_text("\n".join(["path,label,patient", *rows]))
    shutil.copy(train[0], "seen.png")
    shutil.copy(first, "again.png")
    rows = [f"{first},blue,", "seen.png,blue,", "again.png,blue,", f"{second},blue,ann"]
    Path("check.csv").write_text("\n".join(["path,label,patient", *rows]))
    tested = fewfit.fit("train.csv", test="check.csv").record.test
    assert {each.path: each.reason for each in tested.skipped} == {
        "seen.png": "a copy of a training image",
        str(second): "in the group of a training image",
        "again.png": "a copy of another test image",
    }


def test_a_fit_says_why_it_scores_fewer_images_than_it_learnt(photos):
    first = min(photos.glob("*/*.png"))
    shutil.copy(first, first.with_name("again.png"))
    record = fewfit.fit(photos).record
    assert len(record.validation.labels) == 15
    assert record.notes == ("Copies of other images: 1 of 16. A picture counts once.",)
