import codecs
import csv

import pytest

from fewfit.errors import InputError
from fewfit.inputs.predictions import is_guess, is_untouched, predictions_writer

ROWS = [
    ("new/a.jpg", "007", 0.5, "unsure", ""),
    ("new/b.jpg", "=café", 1.0, "ok", ""),
    ("new/c.jpg", None, None, "unreadable", "damaged; cut short"),
    ("new/d.jpg", "true", 0.9731, "unfamiliar", ""),
]


def write(path, rows=ROWS):
    with predictions_writer(path) as write_row:
        for row in rows:
            write_row(row)


@pytest.fixture
def table(tmp_path):
    write(tmp_path / "labels.csv")
    return tmp_path / "labels.csv"


def cells(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def save(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def guesses(rows):
    return [is_guess(dict(zip(rows[0], row, strict=False))) for row in rows[1:]]


def test_only_a_table_that_needs_one_has_a_byte_order_mark(table):
    assert table.read_bytes().startswith(codecs.BOM_UTF8 + b"path,label,confidence,status,reason,")
    write(table, ROWS[:1])
    assert table.read_bytes().startswith(b"path,")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_saving_it_again_in_a_spreadsheet_is_no_edit(table, encoding, delimiter):
    shown = {"007": "7", "0.5": "0,50", "1.0": "1", "true": "TRUE", "'=café": "=café"}
    rows = [[*(shown.get(cell, cell) for cell in row), ""] for row in cells(table)]
    save(table, [*rows, [""] * 7], encoding, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    assert is_untouched(table)
    assert guesses(rows) == [True, True, False, True]
    write(table)


@pytest.mark.parametrize("status", ["wrong", "", "OK", "unsure", "checked", " Checked"])
def test_only_the_status_checked_confirms_a_label(table, status):
    rows = changed(1, 3, status)(cells(table))
    assert guesses(rows)[0] == ("hecked" not in status)


def changed(row, column, text):
    def edit(rows):
        rows[row][column : column + 1] = [text]
        return rows

    return edit


@pytest.mark.parametrize(
    "edit",
    [
        changed(1, 1, "cat"),
        changed(2, 1, "'=Café"),
        changed(3, 1, "cat"),
        changed(4, 3, "checked"),
        changed(1, 4, "a note"),
        changed(1, 6, "a note at the side"),
        changed(0, 6, "reviewer"),
        lambda rows: rows[:-1],
        lambda rows: [rows[0], *rows[2:]],
        lambda rows: [*rows, ["e.jpg", "cat"]],
        lambda rows: [row[:5] for row in rows],
        lambda rows: [rows[0][:5], ["a.jpg", "cat", "high", "checked", "me"]],
    ],
)
def test_an_edited_table_is_never_replaced(table, edit):
    save(table, edit(cells(table)))
    before = table.read_bytes()
    with pytest.raises(InputError, match="left as it is"):
        write(table)
    assert table.read_bytes() == before


def test_an_edit_made_while_predict_runs_is_kept(table):
    with pytest.raises(InputError, match="left as it is"), predictions_writer(table) as write_row:
        write_row(ROWS[0])
        save(table, changed(1, 1, "cat")(cells(table)))
    assert cells(table)[1][1] == "cat"


def test_each_row_tells_whose_label_it_holds(table):
    header, first, second, broken, last = cells(table)
    first[1], second[3], broken[1], last[0] = "cat", "checked", "cat", r"D:\moved\d.jpg"
    rows = [header, last, first, second, broken, ["e.jpg", "cat"]]
    assert guesses(rows) == [True, False, False, False, False]
    assert guesses([row[:5] for row in rows]) == [None, None, False, False, False]
