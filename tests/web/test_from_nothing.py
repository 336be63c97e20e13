import csv
import io
import mimetypes
import zipfile

import pytest
from browsing import files_under, label, listed
from naming import understand_colours

import fewfit
from fewfit.web.server import open_app

NAMES = ["red", "green", "blue"]


@pytest.fixture
def heap(make_photos, tmp_path):
    return make_photos(tmp_path / "heap", count=10, seed=3)


@pytest.fixture
def starting(serving, heap, tiny_encoder):
    return lambda **options: serving(heap, backbone=tiny_encoder, **{"classes": NAMES, **options})


def answer(client, images):
    changes = [{"id": it["details"]["id"], "label": it["name"].split("/")[0]} for it in images]
    return client.post("/changes", json=changes).json()


def progress(client):
    client.post("/refit")
    return client.get("/state").json()["labelling"]


def test_labels_lead_to_a_table_folders_a_model_and_an_export(starting, heap, tmp_path):
    before, model, out = files_under(heap), tmp_path / "model", tmp_path / "out"
    with starting(output=model, sorted_output=out) as client:
        assert client.post("/save").status_code == client.post("/sorted").status_code == 400
        answer(client, listed(client, "suggested").values())
        assert "12 by your label, 18 guessed" in client.post("/sorted").json()["note"]
        rows = list(csv.DictReader(io.StringIO(client.get("/labels.csv").text)))
        archive = zipfile.ZipFile(io.BytesIO(client.get("/sorted.zip").content))
        assert client.post("/save").json()["labelling"]["unsaved"] == 0
        (tmp_path / "model.onnx").write_bytes(client.post("/export").content)
    assert files_under(heap) == before and sum(row["status"] == "checked" for row in rows) == 12
    for path, data in before.items():
        place = path.relative_to(heap).as_posix()
        assert (out / place).read_bytes() == archive.read(place) == data
    for each in (model, tmp_path / "model.onnx"):
        assert fewfit.load(each).predict(heap / "red") == ["red"] * 10
    with starting(output=model) as client:
        assert [progress(client)[key] for key in ("labelled", "unsaved")] == [12, 0]


def test_it_writes_only_where_the_command_line_allowed(starting, heap, saved, tmp_path):
    before = files_under(tmp_path)
    with starting() as client:
        answer(client, listed(client, "suggested").values())
        assert "-o MODEL" in client.post("/save").json()["detail"]
        assert "--sorted DIR" in client.post("/sorted").json()["detail"]
    for options in ({"output": saved}, {"output": heap}, {"sorted_output": heap / "red"}):
        with pytest.raises(fewfit.InputError), starting(**options):
            pass
    assert files_under(tmp_path) == before


def test_names_give_guesses_before_any_label_and_words_find_photos(
    serving, heap, tiny_encoder, monkeypatch
):
    understand_colours(monkeypatch, tiny_encoder)
    with serving(heap, classes=NAMES) as client:
        assert all(name.startswith(it["label"]) for name, it in listed(client, "all").items())
        assert {name[:3] for name in list(listed(client, "all", words="a deep red"))[:10]} == {
            "red"
        }
        assert len(listed(client, "guessed", label="blue")) == 10


def test_the_accuracy_waits_for_a_whole_screen_and_survives_a_restart(starting):
    with starting() as client:
        for name in NAMES:
            label(client, f"{name}/3-0.png", name)
        screen = list(listed(client, "suggested").values())
        assert sum(image["details"]["at_random"] for image in screen) == 3
        answer(client, screen[:-1])
        assert progress(client)["standing"] is None
    with starting() as client:
        assert listed(client, "suggested")[screen[-1]["name"]]["details"]["at_random"]
    with starting() as client:
        answer(client, screen[-1:])
        standing = progress(client)["standing"]
    assert (standing["scored"], standing["at_random"]) == (12, 3)
    assert standing["estimate"]["accuracy"] > 0.9


def test_a_skipped_photo_is_not_asked_again(starting):
    with starting() as client:
        first = listed(client, "suggested")
        client.post(
            "/changes", json=[{"id": it["details"]["id"], "skip": True} for it in first.values()]
        )
        assert not first.keys() & listed(client, "suggested").keys()
        assert first.keys() == listed(client, "skipped").keys()


def test_a_label_from_another_tab_is_neither_overwritten_nor_undone(starting):
    with starting() as client:
        one, two = (each["details"]["id"] for each in list(listed(client, "all").values())[:2])
        edit = client.post("/changes", json=[{"id": one, "label": "red"}]).json()["edit"]
        stale = [{"id": two, "label": "blue"}, {"id": one, "label": "blue"}]
        assert client.post("/changes", json=stale).status_code == 409
        assert client.post("/changes", json=[{"id": one, "label": "blue", "was": "red"}]).is_success
        assert client.post("/undo", json={"edit": edit}).status_code == 409
        assert [each["details"]["given"] for each in listed(client, "labelled").values()] == [
            "blue"
        ]


@pytest.mark.parametrize(
    ("path", "body", "keys"),
    [
        ("rename", {"to": "Green"}, {"red": "1", "Green": "2", "blue": "3"}),
        ("merge", {"into": "blue"}, {"red": "1", "blue": "3"}),
        ("remove", {}, {"red": "1", "blue": "3"}),
    ],
)
def test_classes_keep_their_keys_through_edits_undo_and_restarts(starting, path, body, keys):
    def now(client):
        classes = client.get("/state").json()["labelling"]["classes"]
        return {it["name"]: it["key"] for it in classes}, [it["labelled"] for it in classes]

    with starting() as client:
        label(client, "green/3-0.png", "green")
        before = now(client)
        edit = client.post(f"/classes/{path}", json={"name": "green", **body}).json()["edit"]
        assert client.post("/undo", json={"edit": edit}).is_success and now(client) == before
        client.post(f"/classes/{path}", json={"name": "green", **body})
        assert client.post("/classes/rename", json={"name": "red", "to": "blue"}).status_code == 409
    with starting() as client:
        assert now(client)[0] == keys and sum(now(client)[1]) == (path != "remove")


def test_groups_hold_one_kind_of_photo(starting):
    with starting(classes=()) as client:
        found = client.get("/groups").json()
    assert sum(group["total"] for group in found) == 30
    assert all(len({it["name"].split("/")[0] for it in group["images"]}) == 1 for group in found)


def test_scripts_are_served_as_scripts_whatever_the_system_says(starting, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_, **__: ("text/plain", None))
    with starting() as client:
        assert client.get("/static/page.js").headers["content-type"].startswith("text/javascript")


def test_a_folder_with_no_images_is_named(tmp_path):
    with pytest.raises(fewfit.InputError, match="holds no images"):
        open_app(tmp_path)
