"""Splits under their usual names, and nothing passed over in silence."""

import json
import zipfile
from pathlib import Path

import pytest

from fewfit.errors import InputError
from fewfit.inputs.finding import find_images
from fewfit.inputs.outputs import output_kind

RELEASED = Path(__file__).parents[1] / "formats"


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("Train Data", "TestData"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train2017", "eval"),
        ("cars_train", "cars_test"),
        ("my training pics", "final_test"),
        ("images/trainval", "images/holdout"),
        ("train/images", "test/images"),
        ("训练集", "测试集"),
    ],
)
def test_split_folders_never_become_classes(train, test, here, make_files, read, tmp_path):
    make_files(tmp_path, f"{train}/a/1.png", f"{train}/b/2.png", f"{test}/a/3.png", "x/4.png")
    if train.startswith("images"):
        assert read(".").left == {"x/4.png": "outside the train, val and test folders"}
    assert (read(".").labels, read(".").test) == (("a", "b"), f"{test}/a/3.png=a")


def test_splits_may_lie_inside_the_classes(here, read):
    here("a/train/1.png a/test/2.png b/train/3.png b/val/4.png")
    found = read(".")
    assert (found.labels, found.val, found.test) == (("a", "b"), "b/val/4.png=b", "a/test/2.png=a")


@pytest.mark.parametrize(
    "names", ["freight_train test_tube", "valid invalid", "contest testa", "train bus test"]
)
def test_classes_that_only_sound_like_splits_are_classes(names, here, read):
    here(" ".join(f"{name}/1.png" for name in names.split()))
    assert read(".").labels == tuple(sorted(names.split()))


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ("training_set/1.png test_set/2.png", "no class folders"),
        ("train/1.png val/2.png other/3.png", "no class folders"),
        ("x/train/a/1.png x/test/a/2.png y/train/a/1.png y/test/a/2.png", "each have splits"),
        ("1.png", "fewfit sort"),
    ],
)
def test_splits_without_classes_are_an_error(images, message, here, read):
    here(images)
    with pytest.raises(InputError, match=message):
        read(".")


def test_all_that_is_left_out_is_listed_to_fit_and_to_predict(here, read):
    texts = {
        "a/notes.txt": "text",
        "a/run.json": '{"camera": "A"}',
        "b/model.json": "{}",
        "b/more.zip": "PK",
        "prices.csv": "item,price\ntea,3",
        "settings.json": "// not JSON",
        "out/model.json": (RELEASED / "v2/model/model.json").read_text(),
        "out.csv": "path,label,confidence,status\na/1.png,b,1,ok",
    }
    here("a/1.png b/2.png b/.3.png .old/4.png out/5.png", texts)
    expected = {*texts, "b/.3.png", ".old", "out"} - {"out/model.json"}
    found, skipped = read("."), []
    assert (found.train, set(found.left)) == ("a/1.png=a b/2.png=b", expected)
    assert found.left["out"] == "fewfit's own model"
    assert list(map(str, find_images(".", skipped=skipped))) == ["a/1.png", "b/2.png"]
    assert {each.path for each in skipped} == expected


def test_notes_that_a_glob_names_get_a_row_and_stop_nothing(here):
    here("1.png", {"notes.txt": "Taken in May, mostly.", "1.json": '{"iso": 100}'})
    assert list(map(str, find_images(["notes.txt", "1.json", "1.png"]))) == [
        "notes.txt",
        "1.json",
        "1.png",
    ]


def test_without_a_list_what_is_left_out_is_logged(here, caplog):
    here("1.png", {f"{number}.doc": "text" for number in range(12)})
    assert len(list(find_images("."))) == 1
    assert "0.doc: not an image" in caplog.text and "Skipped 2 more" in caplog.text


def test_outputs_are_known_by_content_and_not_by_name(here):
    here("", {"x/run.json": '{"format": 1}', "x/results.csv": "a", "x/report.html": "<html>"})
    kinds = [output_kind(RELEASED / name) for name in ("v1/model", "v1/run", "v1/model.onnx")]
    assert kinds == ["model", "run", "export"]
    assert not any(map(output_kind, [Path("x"), Path("gone"), *Path("x").iterdir()]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", "path,label\na/1.png,x,check again\nb/2.png,y"),
        ("labels.csv", 'path,label\na/1.png,"x\nb/2.png,y'),
        ("labels.xlsx", "not a workbook"),
        ("labels.xls", "an old workbook"),
        ("export.jsonl", '{"file_name": "a/1.png", "label": "x"}\n{"file_name": '),
        ("cvat.xml", '<annotations><image name="1.png">'),
    ],
)
def test_a_table_that_cannot_be_read_is_an_error(name, text, here, read):
    here("a/1.png b/2.png", {name: text})
    with pytest.raises(InputError, match=name):
        read(".")


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        ("0/1.png,1\n0/2.png,0\n1/3.png,1", "101"),
        ("1.png,1\n2.png,1\n3.png,0", "110"),
        ("0/2.png,1", "011"),
        ("0/1.png,0\n0/2.png,7\n1/3.png,1", "071"),
        ("0/1.png,5\n0/2.png,5\n1/3.png,6", "556"),
    ],
)
def test_a_table_corrects_numbered_class_folders(rows, labels, here, read):
    here("0/1.png 0/2.png 1/3.png", {"labels.csv": f"path,label\n{rows}"})
    assert read(".").labels == tuple(labels)


@pytest.mark.parametrize("header", ["", "Bild,Art\n"])
def test_a_column_of_the_folders_names_corrects_them_whatever_it_is_called(header, here, read):
    here("a/1.png a/2.png b/3.png", {"t.csv": f"{header}a/1.png,b\nb/3.png,b"})
    assert read(".").labels == tuple("bab")


def test_a_lone_split_among_other_folders_is_no_class(here, read):
    here("training_set/a/1.png training_set/b/2.png x/3.png y/4.png z/5.png")
    assert read(".").labels == ("a", "b")
    Path("training_set").rename("train")
    assert read(".").data.train.classes == ("train", "x", "y", "z")


def test_a_table_with_no_labels_gives_class_folders_their_groups(here, read):
    here(
        "a/1.png a/2.png b/3.png",
        {"t.csv": "file,patient_id,camera\n1.png,p,x\n3.png,p,x\n2.png,q,y"},
    )
    assert (read(".").labels, read(".").groups) == (tuple("aab"), tuple("pqp"))
    here("", {"t.csv": "file,camera\n1.png,x\n3.png,x\n2.png,y"})
    assert read(".").labels == tuple("aab") and "camera" in read(".").left["t.csv"]
    assert read(".", label_column="camera").labels == tuple("xxy")
    with pytest.raises(InputError, match="no column 'lens'"):
        read(".", group_column="lens")


def test_folders_that_only_store_images_are_no_classes(here, read):
    here("images_part_1/1.png images_part_2/2.png", {"t.csv": "image_id,breed\n1,pug\n2,lab"})
    assert read(".").labels == ("pug", "lab")


def test_a_competitions_files_are_read_as_they_come(here, read):
    texts = {
        "train.csv": "id_code,diagnosis\n1,0\n2,4\n3,4",
        "test.csv": "id_code\n1\n3",
        "sample_submission.csv": "id_code,diagnosis\n1,0\n3,0",
    }
    here("train_images/1.png train_images/2.png test_images/1.png test_images/3.png", texts)
    found = read(".")
    assert found.train == "train_images/1.png=0 train_images/2.png=4"
    assert {"test.csv", "sample_submission.csv", "test_images/3.png", "3"} < set(found.left)


def test_zip_names_in_a_code_page_need_its_name(here, read):
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("@@@@/1.png", b"")
        archive.writestr("b/2.png", b"")
    Path("data.zip").write_bytes(
        Path("data.zip").read_bytes().replace(b"@@@@", "飞机".encode("gbk"))
    )
    with pytest.raises(InputError, match="--encoding"):
        read("data.zip")
    found = read("data.zip", encoding="gbk")
    assert found.labels == ("b", "飞机")
    assert found.data.train.sources[1].is_file()
    with pytest.raises(InputError, match="Unknown encoding"):
        read("data.zip", encoding="klingon")


def test_folders_past_the_depth_limit_are_refused(here, read):
    here(f"a/1.png {'d/' * 70}2.png")
    with zipfile.ZipFile("deep.zip", "w") as archive:
        archive.writestr("d/" * 1200 + "1.png", b"")
    for job in (lambda: read("."), lambda: read("deep.zip"), lambda: list(find_images("."))):
        with pytest.raises(InputError, match="more than 64 deep"):
            job()


def test_a_predictions_table_says_which_labels_are_still_the_models(here, read):
    from fewfit.inputs.predictions import predictions_writer

    here("1.png 2.png")
    with predictions_writer(Path("p.csv"), ["a", "b"]) as write_row:
        for name in ("1.png", "2.png"):
            write_row([name, "a", 0.9, "ok", "", 1, 0])
    Path("p.csv").write_text(Path("p.csv").read_text().replace("2.png,a", "2.png,b"))
    found = read("p.csv")
    assert (found.labels, found.data.guesses) == (("a", "b"), {"1.png": True})
    assert json.loads(json.dumps(found.data.tables))[0]["unused"] == []
