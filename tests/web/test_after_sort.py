import shlex
from pathlib import Path

from browsing import listed
from naming import understand_colours


def test_the_command_that_sort_prints_can_save_a_model_and_keeps_links(
    cli, serving, make_photos, tiny_encoder, tmp_path, monkeypatch
):
    understand_colours(monkeypatch, tiny_encoder)
    heap, out = make_photos(tmp_path / "my heap", count=5, seed=3), tmp_path / "out"
    result = cli("sort", heap, "--classes", "red,green,blue", "-o", out, "--link", "--json").json
    outputs = []

    def finish(subject, images, *, host, port, device, announce, backbone, **options):
        with serving(subject, images, backbone=tiny_encoder, **options) as client:
            asked = listed(client, "suggested").values()
            changes = [
                {"id": it["details"]["id"], "label": it["name"].split("/")[0]} for it in asked
            ]
            client.post("/changes", json=changes)
            assert client.post("/save").status_code == client.post("/sorted").status_code == 200
        outputs.append(options["output"])

    monkeypatch.setattr("fewfit.web.server.serve", finish)
    cli(*shlex.split(result["notes"][0].splitlines()[-1])[1:])
    assert outputs == [Path(f"{out}-model")] and outputs[0].is_dir()
    assert [path.is_symlink() for path in out.glob("*/*")] == [True] * 15
