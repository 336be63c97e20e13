import json
import os
import sys

import numpy as np
import pytest

import fewfit
from fewfit.web.corrections import Corrections
from fewfit.web.suggesting import suggest


def listed(client, view):
    images, start = [], 0
    while start is not None:
        page = client.get("/images", params={"view": view, "start": start}).json()
        images, start = images + page["images"], page["next"]
    return {image["name"]: image for image in images}


def label(client, name, text):
    digest = listed(client, "all")[name]["details"]["id"]
    return client.put(f"/labels/{digest}", json={"label": text})


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_suggestions_start_with_the_doubtful_and_do_not_repeat_themselves(tiny_model, unlabelled):
    paths = [*sorted(unlabelled.glob("*/*.png")), *[unlabelled / "yellow" / "7-0.png"] * 5]
    features = np.array([each.features for each in tiny_model.label(paths)])
    picks = [
        paths[i] for i in suggest(tiny_model.head, features, tiny_model.training_set.features, 8)
    ]
    assert picks[0].parent.name == "yellow" and len(set(picks)) == 8


def test_a_refit_learns_a_new_class_and_can_be_undone(serving, saved, unlabelled):
    with serving(saved, unlabelled) as client:
        assert label(client, "yellow/7-0.png", "yellow").json()["labelling"]["unlearnt"] == 1
        assert "yellow/7-0.png" not in listed(client, "suggested")
        assert client.post("/refit").json()["labelling"]["unlearnt"] == 0
        assert listed(client, "all")["yellow/7-1.png"]["label"] == "yellow"
        client.delete(f"/labels/{listed(client, 'labelled')['yellow/7-0.png']['details']['id']}")
        assert client.post("/refit").json()["classes"] == ["blue", "green", "red"]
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
    assert not list(Corrections(saved).folder.glob("dropped/*"))


def test_a_model_that_changed_on_disk_is_not_overwritten(serving, saved, unlabelled):
    with serving(saved, unlabelled) as client:
        label(client, "yellow/7-0.png", "yellow")
        fewfit.teach(saved, [unlabelled / "red" / "7-0.png"], ["crimson"], output=saved)
        assert "has changed" in client.post("/save").json()["detail"]
    with serving(saved, unlabelled) as client:
        assert client.get("/state").json()["labelling"]["unlearnt"] == 1
        assert client.post("/save").is_success
    assert {"crimson", "yellow"} <= set(fewfit.load(saved).classes)


def test_a_model_that_changes_while_the_server_starts_is_not_overwritten(
    serving, saved, unlabelled, monkeypatch
):
    def taught_meanwhile(_):
        fewfit.teach(saved, [unlabelled / "red" / "7-0.png"], ["crimson"], output=saved)

    monkeypatch.setattr("fewfit.web.server.warm_up", taught_meanwhile)
    with serving(saved, unlabelled) as client:
        label(client, "yellow/7-0.png", "yellow")
        assert client.post("/save").status_code == 400
    assert "crimson" in fewfit.load(saved).classes


def test_a_model_labelled_on_the_page_keeps_saying_that_its_estimate_is_low(
    serving, saved, unlabelled, tmp_path
):
    with serving(saved, unlabelled) as client:
        assert label(client, "yellow/7-0.png", "yellow").json()["estimate_note"] is None
        assert "too low" in client.post("/save").json()["estimate_note"]
    record = json.loads((saved / "model.json").read_text("utf-8"))
    assert record["format"] == 1 and "too low" in record["settings"]["estimate_note"]
    fewfit.teach(saved, [unlabelled / "red" / "7-0.png"], ["red"], output=tmp_path / "later")
    for name in ("model", "later"):
        assert (tmp_path / f"{name}.report.html").read_text("utf-8").count("too low") == 1


def test_the_seed_chooses_among_too_many_images(serving, saved, unlabelled, monkeypatch):
    monkeypatch.setattr("fewfit.web.pool.MOST_IMAGES", 4)
    taken = []
    for seed in (0, 0, 1):
        with serving(saved, unlabelled, seed=seed) as client:
            taken.append(set(listed(client, "all")))
    assert len(taken[0]) == 4 and taken[0] == taken[1] != taken[2]


def test_a_label_never_passes_to_another_picture_of_the_same_name(serving, saved, unlabelled):
    with serving(saved, unlabelled) as client:
        label(client, "yellow/7-0.png", "yellow")
        (unlabelled / "red" / "7-0.png").replace(unlabelled / "yellow" / "7-0.png")
        assert "has changed" in client.post("/refit").json()["detail"]
        assert client.post("/save").json()["labelling"]["missing"] == 1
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
    assert (reply.status_code, progress["unsaved"], progress["unreadable"]) == (400, 0, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_unicode_can_be_labelled_and_saved(serving, saved, unlabelled):
    (unlabelled / "yellow" / "7-0.png").rename(unlabelled / os.fsdecode(b"caf\xe9.png"))
    with serving(saved, unlabelled) as client:
        assert label(client, "new/caf\\xe9.png", "yellow").is_success
    with serving(saved, unlabelled) as client:
        assert "yellow" in client.post("/save").json()["classes"]
        assert len(listed(client, "all")) == 18
