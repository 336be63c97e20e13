import tempfile

from browsing import listed

import fewfit


def test_one_label_a_class_exports_with_no_file_left_and_no_note_on_a_missing_estimate(
    serving, make_photos, tiny_encoder, tmp_path, monkeypatch
):
    heap = make_photos(tmp_path / "heap", count=4, seed=3)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with serving(heap, backbone=tiny_encoder, classes=["red", "green", "blue"]) as client:
        assert client.post("/export").status_code == 400
        images = listed(client, "suggested").values()
        ids = {it["name"].split("/")[0]: it["details"]["id"] for it in images}
        client.post("/changes", json=[{"id": at, "label": name} for name, at in ids.items()])
        (tmp_path / "model.onnx").write_bytes(client.post("/export").content)
        state = client.get("/state").json()
    assert not list(scratch.rglob("*.onnx"))
    assert fewfit.load(tmp_path / "model.onnx").predict(heap / "red") == ["red"] * 4
    assert state["estimate"] is None and state["estimate_note"] is None
