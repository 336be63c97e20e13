import csv
import datetime
import io
import unicodedata

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewfit.errors import InputError
from fewfit.images.names import class_name, protect, unprotect
from fewfit.images.sources import source_name
from fewfit.inputs.finding import find_images
from fewfit.inputs.labelled import read_labelled
from fewfit.inputs.options import ReadingOptions
from fewfit.inputs.writing import table_writer

FILES = ["img/1.png", "img/2.png", "img/3.png", "img/é.png"]
HEADER = ["path", "label", "confidence", "status"]


@pytest.fixture(scope="module")
def home(make_files, tmp_path_factory):
    return make_files(tmp_path_factory.mktemp("table"), *FILES)


def read(home, text, encoding="utf-8"):
    (home / "t.csv").write_bytes(text.encode(encoding))
    return read_labelled(home / "t.csv")


def workbook(path, rows, formats=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, number_format in (formats or {}).items():
        book.active[cell].number_format = number_format
    book.save(path)
    return path


@given(
    labels=st.lists(
        st.sampled_from(["001", "1", "NA", "None", "crème", "Öl", 'a, "b"; c', "x|y", "€5", "ß"]),
        min_size=1,
        max_size=4,
    ),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    header=st.sampled_from([["path", "label"], ["File Name", "CLASS"], ["Bild", "Art"], []]),
    title=st.sampled_from([[], [["My photos"], []]]),
    slash=st.sampled_from("/\\"),
    order=st.sampled_from([1, -1]),
)
def test_a_table_reads_the_same_however_it_was_saved(
    home, labels, delimiter, encoding, newline, header, title, slash, order
):
    text = io.StringIO()
    rows = [
        [f.replace("/", slash), label][::order] for f, label in zip(FILES, labels, strict=False)
    ]
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline)
    writer.writerows([*title, header[::order], rows[0], ["", ""], *rows[1:]])
    data = read(home, text.getvalue(), encoding)
    assert data.train.labels == tuple(labels)
    assert data.train.sources == tuple(home / file for file in FILES[: len(labels)])
    assert not data.skipped


@pytest.mark.parametrize("label", ["é", "Ã", "ñu", "œuf", "猫", "кот", "ż", "ção", "ı"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_very_short_unicode_table_is_not_misread(home, label, encoding):
    assert read(home, f"img/1.png,{label}", encoding).train.labels == (label,)


@pytest.mark.parametrize(
    ("label", "encoding"), [("кошка", "cp1251"), ("żółw", "cp1250"), ("ねこ", "cp932")]
)
def test_another_code_page_is_refused_and_not_garbled(home, label, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(home, f"path,label\nimg/1.png,{label}\n", encoding)
    data = read_labelled(home / "t.csv", options=ReadingOptions(encoding=encoding))
    assert data.train.labels == (label,)


def test_a_table_read_as_windows_1252_says_so(home):
    data = read(home, "path,label\nimg/1.png,crème\n", "cp1252")
    assert data.tables[0]["format"] == "Windows-1252 table"


def test_a_workbook_gives_labels_as_they_are_shown(home):
    rows = [["Survey"], [], ["Image", "Label"], *zip(FILES, ["001", 2, 3.0, True], strict=True)]
    path = workbook(home / "t.xlsx", rows, {"B5": "000"})
    assert read_labelled(path).train.labels == ("001", "002", "3", "TRUE")
    workbook(path, [["path", "label"], [FILES[0], datetime.date(2024, 1, 2)]])
    with pytest.raises(InputError, match=r"line 2.*date"):
        read_labelled(path)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("img/1.png,Cat\nimg/2.png,cat", "'Cat' and 'cat'"),
        ("img/1.png,red fox\nimg/2.png,redfox", "'red fox' and 'redfox'"),
        ("img/1.png,1\nimg/2.png,1.0", r"'1' and '1\.0'"),
        ("img/1.png,a\n./img/1.png,b", r"1\.png twice.*line 2.*line 3"),
        ("img/1.png,red, ripe", "line 2 has more cells"),
        ('img/1.png,"a\nimg/2.png,b', "line 2.*quote"),
        ("img/9.png,a", r"no file that exists.*9\.png"),
        ("img/1.png,", "has a label"),
    ],
)
def test_a_fault_in_a_table_is_named(home, rows, message):
    with pytest.raises(InputError, match=message):
        read(home, f"path,label\n{rows}\n")


def test_rows_that_cannot_be_used_are_named_and_shift_nothing(home, caplog):
    decomposed = unicodedata.normalize("NFD", FILES[3])
    rows = f"gone.png,x\nimg/1.png,a\nimg/1.png,a\nimg/2.png,\n,y\n{decomposed},a \n"
    data = read(home, f"path,label\n{rows}")
    assert data.train.sources == (home / FILES[0], home / FILES[3])
    assert data.train.labels == ("a", "a")
    assert sorted(skipped.reason for skipped in data.skipped) == [
        "has no label (line 5 of t.csv)",
        "line 6 has a label but no path",
        "no such file (line 2 of t.csv)",
    ]
    assert "'a' and 'a '" in caplog.text


def test_split_and_group_columns_are_read(home):
    rows = "0,img/1.png,a,Train,p\n1,img/2.png,b,valid,\n2,img/3.png,a,test,q"
    data = read(home, f"id,file,label,split,group\n{rows}")
    assert (data.train.groups, data.val.groups, data.test.groups) == (("p",), (None,), ("q",))


def test_paths_under_test_are_held_out_without_a_split_column(make_files, tmp_path):
    data = read(make_files(tmp_path, "train/1.png", "test/2.png"), "train/1.png,a\ntest/2.png,b")
    assert (data.train.labels, data.test.labels) == (("a",), ("b",))


@pytest.mark.parametrize("files", [["1.png", "2.png"], ["images/1.png", "images/2.png"]])
def test_a_folder_or_zip_of_a_table_and_its_images_is_read(files, make_files, make_zip, tmp_path):
    folder = make_files(tmp_path / "data", *files, files[0].replace("1", "3"))
    (folder / "labels.tsv").write_text("filename\tclass\n1.png\ta\n2.png\tb\n")
    for data in (folder, make_zip(folder, tmp_path / "data.zip", "wrapper/")):
        found = read_labelled(data)
        assert found.train.labels == ("a", "b")
        assert [skipped.reason for skipped in found.skipped] == ["not listed in labels.tsv"]


@pytest.mark.parametrize(("labels", "expected"), [("001", "xxy"), ("xxy", "xxy"), ("aba", "aba")])
def test_a_table_beside_folders_counts_only_if_it_says_more(labels, expected, make_files, tmp_path):
    files = ["x/1.png", "x/2.png", "y/3.png"]
    rows = [f"{file},{label}" for file, label in zip(files, labels, strict=True)]
    (make_files(tmp_path, *files) / "index.csv").write_text("\n".join(["path,label", *rows]))
    assert read_labelled(tmp_path).train.labels == tuple(expected)


def test_tables_that_only_index_the_class_folders_of_splits_are_passed_over(make_files, tmp_path):
    for split, (one, two) in {"train": "ab", "val": "cd", "test": "ef"}.items():
        make_files(tmp_path, f"{split}/{one}/1.png", f"{split}/{two}/2.png")
        (tmp_path / f"{split}.csv").write_text(f"filename,label\n1.png,{one}\n2.png,{two}\n")
    data = read_labelled(tmp_path)
    assert data.train.labels + data.val.labels + data.test.labels == tuple("abcdef")
    (tmp_path / "train.csv").write_text("filename,label\n1.png,b\n2.png,a\n")
    assert read_labelled(tmp_path).train.labels == ("b", "a")


def test_a_table_that_labels_a_flat_split_is_read_beside_a_nested_one(make_files, tmp_path):
    make_files(tmp_path, "train/1.png", "train/2.png", "val/a/3.png", "val/b/4.png")
    (tmp_path / "train.csv").write_text("filename,label\n1.png,b\n2.png,a\n")
    assert read_labelled(tmp_path).train.labels == ("b", "a")


def test_a_table_of_paths_alone_lists_images_to_predict(home):
    (home / "new.csv").write_text("path\nimg/2.png\nimg/gone.png\n")
    assert list(find_images(home / "new.csv")) == [home / "img/2.png", home / "img/gone.png"]


def test_predictions_stay_text_and_read_back_unchanged(make_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = ["=1+1", "'=1+1", "-1", "@x", "<script>", "a;=2", "001"]
    files = [f"=new/{number}.png" for number in range(len(labels))]
    make_files(tmp_path, *files, *(f"out/{file}" for file in files))
    sources = list(find_images("=new"))
    with table_writer(tmp_path / "out/p.csv", HEADER) as write_row:
        for source, label in zip(sources, labels, strict=True):
            write_row([source_name(source), label, 0.5, "ok"])
        write_row(["broken.jpg", None, None, "unreadable"])
    rows = list(csv.reader((tmp_path / "out/p.csv").read_text().splitlines()))
    assert not any(cell.startswith(("=", "@", "+")) for row in rows for cell in row)
    assert all((tmp_path / row[0]).is_file() for row in rows[1:-1])
    data = read_labelled("out/p.csv")
    assert (data.train.sources, data.train.labels) == (tuple(sources), tuple(labels))
    assert [skipped.path for skipped in data.skipped] == ["broken.jpg"]


@given(st.text("'=+-@\t 1aé", max_size=5))
def test_protecting_a_cell_can_be_undone_and_a_class_name_is_stable(text):
    assert unprotect(protect(text)) == text
    assert class_name(class_name(text)) == class_name(text)


def test_a_failed_write_leaves_the_earlier_table_whole(tmp_path):
    with table_writer(tmp_path / "p.csv", HEADER) as write_row:
        write_row(["a.png", "a", 1, "ok"])
    with pytest.raises(KeyboardInterrupt), table_writer(tmp_path / "p.csv", [*HEADER, "more"]):
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == [
        f"{','.join(HEADER)}\na.png,a,1,ok\n"
    ]


def test_the_users_own_table_is_never_replaced(tmp_path):
    (tmp_path / "labels.csv").write_text("path,label\n")
    with (
        pytest.raises(InputError, match="left as it is"),
        table_writer(tmp_path / "labels.csv", HEADER),
    ):
        pass


def test_without_a_path_rows_go_to_standard_output(capsys):
    with table_writer(None, ["name", "change"]) as write_row:
        write_row(["=a", -0.5])
    assert capsys.readouterr().out == "name,change\n'=a,-0.5\n"
