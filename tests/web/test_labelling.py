import json
import os
import sys

import pytest
from browsing import files_under, label, listed

import fewfit
from fewfit.images.sources import content_hash
from fewfit.web.corrections import Corrections
from fewfit.web.models import stamp_of


def test_a_refit_learns_a_new_class_and_can_be_undone(serving, saved, unlabelled):
    with serving(saved, unlabelled) as client:
        assert label(client, "yellow/7-0.png", "yellow").json()["labelling"]["unsaved"] == 1
        assert "yellow/7-0.png" not in listed(client, "suggested")
        assert client.post("/refit").json()["labelling"]["unlearnt"] == 0
        assert listed(client, "all")["yellow/7-1.png"]["label"] == "yellow"
        client.delete(f"/labels/{listed(client, 'labelled')['yellow/7-0.png']['details']['id']}")
        assert client.post("/refit").json()["labelling"]["unsaved"] == 0
        assert listed(client, "all")["yellow/7-1.png"]["label"] != "yellow"


def test_corrections_survive_a_restart_and_touch_neither_photos_nor_model(
    serving, saved, unlabelled, tmp_path
):
    before, dropped = files_under(tmp_path), (unlabelled / "yellow" / "7-2.png").read_bytes()
    with serving(saved, unlabelled) as client:
        label(client, "yellow/7-0.png", "yellow")
        client.post("/labels", files={"file": ("../x.png", dropped)}, data={"label": "yellow"})
        client.post("/classes", json={"name": "empty"})
    assert files_under(tmp_path) == before
    with serving(saved) as client:
        assert {"yellow", "empty"} <= set(client.get("/state").json()["classes"])
        found = listed(client, "labelled").values()
        assert [(each["details"]["given"], each["label"]) for each in found] == [
            ("yellow",) * 2
        ] * 2
        assert client.post("/save").json()["labelling"]["unsaved"] == 0
    assert fewfit.load(saved).predict(unlabelled / "yellow" / "7-5.png") == ["yellow"]
    with serving(saved) as client:  # saved labels are still the user's, with their pictures
        found = [each["details"] for each in listed(client, "labelled").values()]
        assert [each["given"] for each in found] == ["yellow"] * 2
        assert all(client.get(each["picture"]).is_success for each in found)
        assert "empty" in client.get("/state").json()["classes"]
        for each in found:
            client.delete(f"/labels/{each['id']}")
        assert client.post("/save").json()["note"].startswith("Saved")
    assert fewfit.load(saved).classes == ["blue", "green", "red"]
    assert not list(Corrections(saved).folder.glob("dropped/*"))


def test_corrections_of_format_1_open_whole(serving, saved, unlabelled):
    path, folder = unlabelled / "yellow" / "7-0.png", Corrections(saved).folder
    labels = {content_hash(path): {"label": "yellow", "path": str(path)}}
    record = {"format": 1, "model": stamp_of(saved), "classes": ["empty"], "labels": labels}
    folder.mkdir(parents=True)
    (folder / "labels.json").write_text(json.dumps(record))
    with serving(saved) as client:
        assert client.get("/state").json()["classes"][3:] == ["empty", "yellow"]
        reply = client.post("/predict", files={"files": path.read_bytes()})
        assert reply.json()["predictions"][0]["label"] == "yellow"


def test_a_saved_models_classes_are_renamed_merged_and_removed(serving, saved, unlabelled):
    with serving(saved, unlabelled) as client:
        label(client, "yellow/7-0.png", "yellow")
        client.post("/classes/rename", json={"name": "red", "to": "Red"})
        client.post("/classes/merge", json={"name": "green", "into": "yellow"})
        client.post("/classes/remove", json={"name": "blue"})
        client.post("/classes", json={"name": "red too"})
        state = client.post("/save").json()
        assert "Not in the model until they have a labelled photo: red too" in state["note"]
        assert client.post("/save").json()["note"].startswith("There was nothing new")
    model = fewfit.load(saved)
    assert model.classes == ["Red", "yellow"] and len(model.training_set) == 11
    with serving(saved, unlabelled) as client:
        classes = client.get("/state").json()["labelling"]["classes"]
    assert {it["name"]: it["key"] for it in classes} == {"red too": "1", "Red": "3", "yellow": "4"}


def test_a_labelled_photo_that_has_moved_is_found_again(serving, saved, unlabelled):
    with serving(saved, unlabelled) as client:
        label(client, "yellow/7-0.png", "yellow")
        (unlabelled / "yellow" / "7-0.png").rename(unlabelled / "elsewhere.png")
        assert client.post("/save").json()["labelling"]["missing"] == 0
    assert "yellow" in fewfit.load(saved).classes


def test_a_model_that_changed_on_disk_is_not_overwritten(serving, saved, unlabelled):
    with serving(saved, unlabelled) as client:
        label(client, "yellow/7-0.png", "yellow")
        fewfit.teach(saved, [unlabelled / "red" / "7-0.png"], ["crimson"], output=saved)
        assert "has changed" in client.post("/save").json()["detail"]
    with serving(saved, unlabelled) as client:
        assert client.get("/state").json()["labelling"]["unsaved"] == 1
        assert client.post("/save").is_success
    assert {"crimson", "yellow"} <= set(fewfit.load(saved).classes)


def test_a_model_that_changes_while_the_server_starts_is_not_overwritten(
    serving, saved, unlabelled, monkeypatch
):
    def taught_meanwhile(_):
        fewfit.teach(saved, [unlabelled / "red" / "7-0.png"], ["crimson"], output=saved)

    monkeypatch.setattr("fewfit.web.opening.warm_up", taught_meanwhile)
    with serving(saved, unlabelled) as client:
        label(client, "yellow/7-0.png", "yellow")
        assert client.post("/save").status_code == 400
    assert "crimson" in fewfit.load(saved).classes


def test_a_model_labelled_on_the_page_keeps_saying_that_its_estimate_is_low(
    serving, saved, unlabelled, tmp_path
):
    with serving(saved, unlabelled) as client:
        assert label(client, "red/7-1.png", "red").json()["estimate_note"] is None
        assert "too low" in client.post("/save").json()["estimate_note"]
    record = json.loads((saved / "model.json").read_text("utf-8"))
    assert "too low" in record["settings"]["estimate_note"]
    fewfit.teach(saved, [unlabelled / "red" / "7-0.png"], ["red"], output=tmp_path / "later")
    for name in ("model", "later"):
        assert (tmp_path / f"{name}.report.html").read_text("utf-8").count("too low") == 1


def test_a_label_never_passes_to_another_picture_of_the_same_name(serving, saved, unlabelled):
    with serving(saved, unlabelled) as client:
        label(client, "yellow/7-0.png", "yellow")
        (unlabelled / "red" / "7-0.png").replace(unlabelled / "yellow" / "7-0.png")
        state = client.post("/save").json()
        assert state["labelling"]["missing"] == 1 and "7-0.png" in state["note"]
        assert "checked" not in client.get("/labels.csv").text
    assert "yellow" not in fewfit.load(saved).classes


def test_only_given_images_are_served(serving, saved, unlabelled, tiny_model):
    photos = tiny_model.record.sources[0].parent.parent
    with serving(saved, unlabelled) as client:
        details = listed(client, "all")["red/7-0.png"]["details"]
        assert client.get(details["picture"]).headers["content-type"].startswith("image/")
        assert [(each["label"], each["picture"]) for each in details["neighbours"]] == [
            ("red", None)
        ] * 3
        for path in (f"/images/{tiny_model.training_set.hashes[0]}", "/static/..%2Fapp.py"):
            assert client.get(path).status_code == 404
    with serving(saved, unlabelled, photos=photos) as client:
        closest = listed(client, "all")["red/7-0.png"]["details"]["neighbours"][0]
        assert client.get(closest["picture"]).is_success


def test_bad_labels_and_files_are_refused_with_a_reason(serving, saved, unlabelled):
    (unlabelled / "broken.jpg").write_bytes(b"no image")
    with serving(saved, unlabelled) as client:
        assert "differ only in case" in label(client, "red/7-0.png", "Red").json()["detail"]
        assert client.post("/classes", json={"name": " "}).status_code == 400
        reply = client.post("/labels", files={"file": ("a", b"no image")}, data={"label": "red"})
        progress = client.get("/state").json()["labelling"]
        assert list(listed(client, "unreadable")) == [str(unlabelled / "broken.jpg")]
    assert (reply.status_code, progress["unsaved"], progress["unreadable"]) == (400, 0, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_unicode_can_be_labelled_and_saved(serving, saved, unlabelled):
    (unlabelled / "yellow" / "7-0.png").rename(unlabelled / os.fsdecode(b"caf\xe9.png"))
    with serving(saved, unlabelled) as client:
        assert label(client, "new/caf\\xe9.png", "yellow").is_success
    with serving(saved, unlabelled) as client:
        assert "yellow" in client.post("/save").json()["classes"]
        assert len(listed(client, "all")) == 18
