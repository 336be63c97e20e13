"""Tables as their tools write them."""

import json
import logging

import openpyxl
import pytest

from fewfit.errors import InputError
from fewfit.inputs import records

ROWS = [{"file_name": f"{n}.png", "label": label} for n, label in zip("123", "aba", strict=True)]
CHOSEN = [
    {
        "data": {"image": f"/data/upload/3/0a1b2c3d-{row['file_name']}"},
        "annotations": [
            {"result": [{"type": "choices", "value": {"choices": [row["label"]]}}]},
            {"result": [{"value": {"choices": ["z"]}}], "was_cancelled": True},
        ],
        "predictions": [{"result": [{"value": {"choices": ["z"]}}]}],
    }
    for row in ROWS
]
TAGS = "".join(f'<image name="{r["file_name"]}"><tag label="{r["label"]}"/></image>' for r in ROWS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train.csv", "ImageId,Class\n1,a\n2,b\n3,a"),
        ("t.csv", "isic_id,finding\n1,a\n2,b\n3,a"),
        ("t.csv", ",id,breed\n0,1,a\n1,2,b\n2,3,a"),
        ("_classes.csv", "filename, a, b\n1.png, 1, 0\n2.png, 0, 1\n3.png, 1, 0"),
        ("t.csv", "image,age,a,b,c\n1,30,1.0,0.0,0.0\n2,40,0.0,1.0,0.0\n3,40,1.0,0.0,0.0"),
        ("t.csv", "id,name\n1,a\n2,b\n3,a"),
        ("t.csv", "file,subject\n1.png,a\n2.png,b\n3.png,a"),
        ("train.txt", "img/1.png a\nimg/2.png b\nimg/3.png   a\n"),
        ("labels.txt", "id label\n1 a\n2 b\n3 a"),
        ("t.csv", "sep=;\nfile;class_id;class_name\n1.PNG;0;a\n2.PNG;1;b\n3.PNG;0;a"),
        (
            "t.csv",
            "path,mask,label\nC:\\me\\img\\1.png,9.png,a\nC:\\me\\img\\2.png,9.png,b\nC:\\me\\img\\3.png,8.png,a",
        ),
        ("t.csv", 'image,label\n1.png,[\'a\']\n2.png,[\'b\']\n3.png,"[""a""]"'),
        ("metadata.jsonl", "\n".join(map(json.dumps, ROWS))),
        ("t.json", json.dumps({"data": ROWS}, indent=1)),
        ("t.json", json.dumps({row["file_name"]: row["label"] for row in ROWS})),
        ("project-1.json", json.dumps(CHOSEN)),
        (
            "export.csv",
            "annotation_id,annotator,choice,id,image,lead_time\n"
            "1,1,a,1,/data/local-files/?d=img%2F1.png,2\n"
            "2,1,b,2,s3://bucket/img/2.png?signed=1,3\n"
            "3,1,a,3,/data/upload/1/3.png,3",
        ),
        ("annotations.xml", f"<annotations><version>1.1</version>{TAGS}</annotations>"),
        ("annotations/t.csv", "file,label\n1.png,a\n2.png,b\n3.png,a"),
    ],
)
def test_each_tools_table_reads_alike_by_name_and_in_its_folder(name, text, here, read):
    here("img/1.png img/2.png img/3.png", {name: text})
    for data in (name, "."):
        found = read(data)
        assert (found.train, found.left) == ("img/1.png=a img/2.png=b img/3.png=a", {})


@pytest.mark.parametrize("extra", ["", ",count,count\n", "Total,2,1\n"])
def test_units_and_totals_do_not_hide_a_column_for_each_class(extra, here, read):
    here("1.png 2.png 3.png", {"t.csv": f"id,a,b\n1,1E+00,0\n2,NaN,１\n{extra}3,TRUE,\n"})
    assert read("t.csv").labels == tuple("aba")


def test_what_spreadsheets_and_pandas_leave_makes_no_class_and_no_group(here, read):
    here("1.png 2.png 3.png", {"t.csv": "path,label,group\n1.png,a,7.0\n2.png,b,7\n3.png,#N/A,8"})
    assert (read("t.csv").labels, read("t.csv").groups) == (("a", "b"), ("7", "7"))


def test_a_list_with_a_space_keeps_spaces_in_paths_and_labels(here, read, make_files, tmp_path):
    make_files(tmp_path, "my cat.png", "2.png")
    here("", {"t.txt": "my cat.png red fox\n2.png 7"})
    assert read("t.txt").train == "my cat.png=red fox 2.png=7"


def test_ids_find_names_with_leading_zeros_but_not_masks_or_other_folders(here, read):
    here("img/007.png masks/007.png img/008.png", {"t.csv": "id,label\n7,a\n8,b"})
    assert read("t.csv").train == "img/007.png=a img/008.png=b"
    here("other/007.png")
    with pytest.raises(InputError, match=r"7 could be img/007.png or other/007.png"):
        read("t.csv")
    here("x/cat/1.png x/dog/2.png", {"x/t.csv": "/old/cat/1.png,a\n/old/cat/2.png,b"})
    assert read("x/t.csv").train == "x/cat/1.png=a"


@pytest.mark.parametrize(
    ("header", "both", "option", "name"),
    [
        ("file,type,diagnosis", "'type', 'diagnosis'", "label_column", "diagnosis"),
        ("file,class,category", "'class', 'category'", "label_column", "Category"),
        ("file,colour,shape", "'colour', 'shape'", "label_column", "shape"),
        ("file,type,grade", "'type', 'grade'", "label_column", "grade"),
    ],
)
def test_two_columns_that_could_be_the_label_are_not_guessed(
    header, both, option, name, here, read
):
    here("1.png 2.png 3.png", {"t.csv": f"{header}\n1.png,x,a\n2.png,x,b\n3.png,y,a"})
    with pytest.raises(InputError, match=f"{both}.*--label-column"):
        read("t.csv")
    assert read("t.csv", **{option: name}).labels == tuple("aba")


def test_two_columns_of_images_are_not_guessed(here, read):
    here("1.png 2.png", {"t.csv": "before,after,label\n1.png,2.png,a"})
    with pytest.raises(InputError, match=r"'before', 'after'.*--path-column"):
        read("t.csv")
    assert read("t.csv", path_column="after").train == "2.png=a"
    with pytest.raises(InputError, match=r"no column 'later'. It has 'before', 'after', 'label'"):
        read("t.csv", path_column="later")


@pytest.mark.parametrize("column", ["patient_id", "Video", "PatientID", "subject", "case no."])
def test_columns_of_what_belongs_together_are_groups(column, here, read):
    here("1.png 2.png 3.png", {"t.csv": f"file,{column},label\n1.png,p,a\n2.png,p,b\n3.png,q,a"})
    assert read("t.csv").groups == tuple("ppq")
    assert read("t.csv", group_column="none").groups == (None,) * 3


def test_of_two_group_columns_the_wider_is_taken_or_the_user_is_asked(here, read):
    rows = "1.png,a,1,p\n2.png,b,2,p\n3.png,a,3,q"
    here("1.png 2.png 3.png", {"t.csv": f"file,label,lesion_id,patient_id\n{rows}"})
    assert read("t.csv").groups == tuple("ppq")
    here("", {"t.csv": f"file,label,video,patient_id\n{rows.replace(',3,', ',2,')}"})
    with pytest.raises(InputError, match="--group-column"):
        read("t.csv")


def test_the_columns_that_were_taken_and_left_are_named(here, read, caplog):
    here("1.png 2.png", {"t.csv": "file,farm,class,usage\n1.png,x,a,Training\n2.png,x,b,test"})
    with caplog.at_level(logging.INFO, "fewfit"):
        (table,) = read("t.csv").data.tables
    assert table["columns"] == {"path": "file", "label": "class", "split": "usage"}
    assert "label: class" in caplog.text and "Not used: farm. " in caplog.text
    assert read("t.csv", group_column="farm").groups == ("x",)


@pytest.mark.parametrize(
    "cell",
    ["a;b", "a|z", '"a, b"', "a b", "a+b", "\"['a', 'z']\"", '"{""choices"": [""a"", ""b""]}"'],
)
def test_several_labels_in_a_cell_are_no_new_class(cell, here, read):
    here("1.png 2.png 3.png", {"t.csv": f"image,labels\n1.png,a\n2.png,b\n3.png,{cell}"})
    found = read("t.csv")
    assert found.labels == ("a", "b") and "several labels" in found.left["3.png"]


@pytest.mark.parametrize("labels", [["hot dog", "dog", "cat"], ["fox, red", "fox, grey", "n/a"]])
def test_a_label_of_several_words_is_one_class(labels, here, read):
    rows = "\n".join(f'{n}.png,"{label}"' for n, label in enumerate(labels))
    here("0.png 1.png 2.png", {"t.csv": f"image,labels\n{rows}"})
    assert read("t.csv").labels == tuple(labels)


@pytest.mark.parametrize(
    ("column", "cell"), [("tags", "a haze"), ("labels", "a leaf_spot"), ("Target", "16 0")]
)
def test_a_competitions_lists_with_a_space_are_no_new_class(column, cell, here, read):
    here("1.png 2.png 3.png", {"t.csv": f"image,{column}\n1,a\n2,b\n3,{cell}"})
    assert read("t.csv").labels == ("a", "b")


def test_a_table_of_mostly_several_labels_is_refused(here, read):
    here("1.png 2.png 3.png", {"t.csv": "file,a,b,c\n1.png,1,1,0\n2.png,0,1,1\n3.png,1,0,0"})
    with pytest.raises(InputError, match="line 2 has several labels: a, b"):
        read("t.csv")


def test_tables_past_the_limits_are_refused(here, read, monkeypatch):
    book = openpyxl.Workbook()
    book.active.append(["path", "label"])
    book.active["XFD2"] = "far"
    book.save("t.xlsx")
    book.active["A2"], book.active["B2"], book.active["XFD2"] = "1.png", "a", None
    book.active["XFD2"].number_format = "0.0"
    book.save("formatted.xlsx")
    here("1.png")
    assert read("formatted.xlsx").labels == ("a",)
    monkeypatch.setattr(records, "MAX_ROWS", 5)
    here("1.png", {"wide.csv": "1.png" + ",a" * 5000, "long.csv": "1.png,a\n" * 6})
    for name, message in (
        ("t.xlsx", "16,384 col"),
        ("wide.csv", "5,001 col"),
        ("long.csv", "6 rows"),
    ):
        with pytest.raises(InputError, match=message):
            read(name)
