import json
import re
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from fewfit.web import server

DOCKERFILE = (Path(__file__).parents[2] / "Dockerfile").read_text()


def instruction(name):
    return re.findall(rf"^{name} (.*)$", DOCKERFILE, re.MULTILINE)[-1]


@pytest.mark.parametrize("given", ["", "a-token-of-the-users"])
def test_its_command_only_predicts_and_only_with_the_token(
    tiny_model, make_photos, tmp_path, monkeypatch, cli, given
):
    program, *arguments = json.loads(instruction("ENTRYPOINT"))
    assert program == "fewfit" and instruction("USER") not in ("0", "root")
    apps, listen = [], server._listen
    monkeypatch.setenv("FEWFIT_TOKEN", given)
    monkeypatch.setattr(server, "_listen", lambda *_: listen("127.0.0.1", 0))
    monkeypatch.setattr("uvicorn.Server.run", lambda self, _: apps.append(self.config.app))
    tiny_model.save(tmp_path / "model")
    token = cli(*arguments, tmp_path / "model", "--json").json["token"]
    assert token == given if given else len(token) >= 16
    assert not given or given not in cli(*arguments, tmp_path / "model").out
    files = {"files": next(make_photos(tmp_path / "new", 1).glob("red/*")).read_bytes()}
    with TestClient(apps[0]) as client:
        assert client.post("/predict", files=files).status_code == 401
        client.headers["Authorization"] = f"Bearer {token}"
        assert client.post("/predict", files=files).json()["predictions"][0]["label"] == "red"
        assert client.post("/save").status_code == 404
