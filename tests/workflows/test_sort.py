import csv
import re
import shlex
import shutil

import pytest
from naming import understand_colours

import fewfit
from fewfit.sorting.folders import Placed, places


@pytest.fixture
def heap(make_photos, tmp_path):
    """Files of one name in three folders, an exact copy, and a broken file."""
    folder = make_photos(tmp_path / "heap", count=5, seed=3)
    shutil.copy(folder / "red" / "3-0.png", folder / "3-0.png")
    (folder / "broken.jpg").write_bytes(b"no image")
    return folder


@pytest.fixture
def naming(monkeypatch, tiny_encoder):
    understand_colours(monkeypatch, tiny_encoder)


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def table(folder):
    with open(folder / "labels.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("sample", [800, 10])
def test_names_alone_put_each_readable_image_in_one_folder(
    cli, naming, heap, tmp_path, monkeypatch, sample
):
    monkeypatch.setattr("fewfit.workflows.sort.SAMPLE", sample)
    (heap / "notes.doc").write_text("no image")
    before, out = files_under(heap), tmp_path / "out"
    result = cli("sort", heap, "--classes", "red, green,blue", "-o", out, "--json").json
    assert result["classes"] == {"red": 6, "green": 5, "blue": 5} and result["accuracy"] is None
    assert "No accuracy is known" in result["notes"][0] and "fewfit serve" in result["notes"][0]
    assert [each["path"] for each in result["skipped"]] == [str(heap / "notes.doc")]
    assert files_under(heap) == before
    for name in ("green", "blue"):
        assert sorted(files_under(out / name).values()) == sorted(files_under(heap / name).values())
    assert {"3-0.png", "3-0-2.png"} <= {path.name for path in (out / "red").iterdir()}
    rows = {row["path"]: row for row in table(out)}
    assert set(rows) == {str(path) for path in before if path.suffix != ".doc"}
    assert rows[str(heap / "broken.jpg")]["status"] == "unreadable"


def test_a_model_sorts_a_zip_and_links_files(cli, tiny_model, heap, make_zip, tmp_path):
    tiny_model.save(model := tmp_path / "model")
    zipped = make_zip(heap, tmp_path / "heap.zip")
    finished = cli("sort", zipped, "--model", model, "-o", tmp_path / "a", "--link")
    assert "Sorted 16 images" in finished.out and "1 unreadable" in finished.out
    assert (tmp_path / "a/blue/3-1.png").read_bytes() == (heap / "blue/3-1.png").read_bytes()
    fewfit.sort(heap, model=tiny_model, output=tmp_path / "b", link=True)
    assert (tmp_path / "b/blue/3-1.png").resolve() == heap / "blue/3-1.png"


def test_an_output_among_the_images_is_not_sorted_again(tiny_model, heap):
    for _ in range(2):
        assert sum(fewfit.sort(heap, model=tiny_model, output=heap / "out").counts.values()) == 16


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda out, _: (out / "red/3-1.png").rename(out / "blue/mine.png"), "added or edited"),
        (lambda out, _: (out / "red/3-1.png").unlink(), "moved or removed"),
        (lambda out, _: (out / "labels.csv").write_text("path,label"), "added or edited"),
        (lambda _, heap: (heap / "red/3-1.png").unlink(), "the last copy"),
        (lambda out, _: (out / ".fewfit-sorted.json").unlink(), "not a sorted folder"),
    ],
)
def test_a_second_sort_replaces_only_what_loses_nothing(tiny_model, heap, tmp_path, change, reason):
    fewfit.sort(heap, model=tiny_model, output=(out := tmp_path / "out"))
    (out / "red" / ".DS_Store").write_bytes(b"litter")
    fewfit.sort(heap, model=tiny_model, output=out)
    change(out, heap)
    before = files_under(out)
    with pytest.raises(fewfit.InputError, match=reason):
        fewfit.sort(heap, model=tiny_model, output=out)
    assert files_under(out) == before


def test_fit_learns_from_folders_that_the_user_has_corrected(tiny_model, heap, tmp_path):
    fewfit.sort(heap, model=tiny_model, output=(out := tmp_path / "out"))
    (out / "red").rename(out / "crimson")
    assert "crimson" in fewfit.fit(out, backbone=tiny_model.encoders[0]).classes


def test_any_class_name_gives_a_folder_of_its_own_inside_the_output(tmp_path):
    names = ["..", "a/b", "a:b", "A", "a", "CON", ".x", "labels.csv", "猫" * 200, "end."]
    found = [place for _, place in places(Placed(tmp_path / "1.jpg", it, 1, "ok") for it in names)]
    folders = [place.removesuffix("/1.jpg") for place in found]
    assert folders[:8] == ["__", "a_b", "a_b-2", "A", "a-2", "_CON", "_x", "labels.csv-2"]
    assert len(folders[8].encode()) < 255 and folders[9] == "end_"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either --classes"),
        (("--classes", "red"), "two classes"),
        (("--classes", "red,Red"), "differ only in case"),
    ],
)
def test_bad_options_are_named(cli, heap, tmp_path, arguments, message):
    finished = cli("sort", heap, "-o", tmp_path / "out", *arguments)
    assert finished.status == 2 and message in finished.err and not (tmp_path / "out").exists()


def test_bad_places_are_named(naming, heap, tmp_path):
    for images, output, message in (
        (heap, tmp_path, "holds the images"),
        (heap / "broken.jpg", tmp_path / "out", "No image could be read"),
    ):
        with pytest.raises(fewfit.InputError, match=message):
            fewfit.sort(images, ["red", "blue"], output=output)


def test_the_command_that_it_suggests_for_an_export_works(tiny_model, make_photos, tmp_path, cli):
    fewfit.export(tiny_model, file := tmp_path / "model.onnx")
    new, table = make_photos(tmp_path / "new", 2, seed=5), tmp_path / "sorted" / "labels.csv"
    said = cli("sort", new, "--model", file, "-o", table.parent).out
    table.write_text(re.sub(",(ok|unsure|unfamiliar),", ",checked,", table.read_text()))
    assert not cli(*shlex.split(said.splitlines()[-1])[1:]).status
