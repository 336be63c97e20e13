"""A model's labels are known for what they are, however the user has rearranged them."""

import csv
from pathlib import Path

import pytest

from fewfit.inputs.predictions import predictions_writer
from fewfit.sorting.folders import Placed, write_sorted

LABELS = {"a.png": "cat", "b.png": "cat", "c.png": "dog"}


@pytest.fixture
def rows(here):
    """The header and the rows of a table in which `a.png` was corrected."""
    here(" ".join(LABELS))
    with predictions_writer(Path("written.csv")) as write_row:
        for name, label in LABELS.items():
            write_row([name, label, 0.6, "unsure", ""])
    text = Path("written.csv").read_text().replace("a.png,cat", "a.png,dog")
    return list(csv.reader(text.splitlines()))


def saved(rows):
    Path("labels.csv").write_text("\n".join(map(",".join, rows)))
    return "labels.csv"


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda at, row: [str(at or ""), *row], id="pandas' index"),
        pytest.param(lambda at, row: [*row[:2], "" if at else "notes", *row[2:]], id="inserted"),
        pytest.param(lambda at, row: row[::-1], id="moved"),
        pytest.param(lambda at, row: [*row[:2], *row[3:]], id="no confidence"),
        pytest.param(lambda at, row: [*row[:3], row[5]], id="no status"),
    ],
)
def test_guesses_stay_guesses_among_other_columns(rows, read, edit):
    found = read(saved(edit(at, row) for at, row in enumerate(rows)))
    assert found.data.guesses == {"b.png": True, "c.png": True}


def test_the_users_own_column_of_labels_holds_no_guess(rows, read):
    truth = ["truth", "dog", "cat", "cat"]
    table = saved([*row, label] for row, label in zip(rows, truth, strict=True))
    found = read(table, label_column="truth")
    assert (found.labels, found.data.guesses) == (("dog", "cat", "cat"), {})


@pytest.fixture
def sorted_folder(here):
    here(" ".join(LABELS))
    statuses = {"a.png": (None, "checked"), "b.png": (0.9, "ok"), "c.png": (0.9, "ok")}
    placed = [Placed(Path(name), label, *statuses[name]) for name, label in LABELS.items()]
    write_sorted(placed, Path("sorted"))
    return Path("sorted")


def test_folders_as_sort_left_them_are_guesses(sorted_folder, read):
    assert read(sorted_folder).data.guesses == {"sorted/cat/b.png": True, "sorted/dog/c.png": True}


def test_adding_a_photo_or_renaming_a_folder_checks_no_guess(sorted_folder, here, read):
    here("sorted/cat/new.png")
    (sorted_folder / "dog").rename(sorted_folder / "hound")
    guesses = read(sorted_folder).data.guesses
    assert guesses == {"sorted/cat/b.png": True, "sorted/hound/c.png": True}


def test_sorted_folders_that_the_user_went_through_are_theirs(sorted_folder, read, caplog):
    (sorted_folder / "cat/b.png").rename(sorted_folder / "dog/b.png")
    assert read(sorted_folder).data.guesses == {}
    assert "taken as checked" in caplog.text
