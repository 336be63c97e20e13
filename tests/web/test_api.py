import asyncio
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fewfit
from fewfit.web import server
from fewfit.web.guard import MAX_UPLOAD_BYTES
from fewfit.web.serving import Workers


def uploads(*paths):
    return [("files", (path.name, path.read_bytes())) for path in paths]


def test_predict_answers_as_the_model_does_with_a_row_for_each_file(
    serving, saved, unlabelled, tiny_model
):
    paths = [unlabelled / "red" / "7-0.png", unlabelled / "blue" / "7-1.png"]
    with serving(saved) as client:
        files = [*uploads(*paths), ("files", ("notes.txt", b"no image"))]
        rows = client.post("/predict", files=files).json()["predictions"]
    assert [row["label"] for row in rows] == ["red", "blue", None]
    assert rows[2]["status"] == "unreadable" and rows[2]["reason"]
    found = [list(row["probabilities"].values()) for row in rows[:2]]
    np.testing.assert_allclose(found, tiny_model.predict_proba(paths), atol=1e-4)


def test_many_callers_each_get_their_own_answer(serving, saved, unlabelled):
    paths = sorted(unlabelled.glob("[rb]*/*.png")) * 2
    with serving(saved) as client, ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda path: client.post("/predict", files=uploads(path)), paths))
    labels = [reply.json()["predictions"][0]["label"] for reply in replies]
    assert labels == [path.parent.name for path in paths]


def test_only_a_job_without_company_is_told_that_it_is_alone():
    workers, release = Workers(), threading.Event()
    assert workers.submit([lambda alone: alone])[0].result()
    crowd = workers.submit([lambda alone: (release.wait(), alone)[1]] * 3)
    release.set()
    assert not crowd[0].result()
    workers.close()


def test_an_export_is_served_without_torch_and_only_predicts(tiny_model, unlabelled, tmp_path):
    fewfit.export(tiny_model, tmp_path / "model.onnx")
    program = """
import sys
from pathlib import Path
from fastapi.testclient import TestClient
from fewfit.web.server import open_app
with TestClient(open_app(Path("model.onnx")), base_url="http://localhost") as client:
    reply = client.post("/predict?details=true", files={"files": open("new/red/7-0.png", "rb")})
    assert reply.json()["predictions"][0]["label"] == "red"
    assert client.get("/state").json()["labelling"] is None
    assert client.post("/save").status_code == 404
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    with pytest.raises(fewfit.InputError, match="no labelling"):
        server.open_app(tmp_path / "model.onnx", unlabelled)


def test_other_hosts_and_origins_are_refused(serving, saved):
    with serving(saved) as client:
        for host in ("localhost:9000", "[::1]:8000"):
            assert client.get("/state", headers={"Host": host}).status_code == 200
        for host in ("example.test", "127.0.0.1.example.test", "[", ""):
            assert client.get("/state", headers={"Host": host}).status_code == 403
        for origin in ("http://example.test", "http://127.0.0.1:9000", "null"):
            assert client.post("/refit", headers={"Origin": origin}).status_code == 403
        assert client.post("/refit", headers={"Origin": "http://127.0.0.1:8000"}).is_success


def test_any_address_but_loopback_gets_a_token_that_every_route_needs(serving, saved, monkeypatch):
    monkeypatch.delenv("FEWFIT_TOKEN", raising=False)
    assert [server.token_for(host) for host in ("127.0.0.1", "localhost", "::1")] == [None] * 3
    token = server.token_for("0.0.0.0")
    assert token and server.token_for("")
    with serving(saved, token=token) as client:
        for path in ("/", "/state", "/docs", "/openapi.json", "/static/page.js", "/?token=wrong"):
            assert client.get(path).status_code == 401
        headers = {"Authorization": f"Bearer {token}", "Host": "workshop:8000"}
        assert client.get("/state", headers=headers).status_code == 200
        assert client.get(f"/?token={token}").url.query == b""
        assert client.get("/state").status_code == 200


@pytest.mark.parametrize(
    ("path", "header", "status"),
    [
        ("/predict", (b"content-length", b"%d" % (MAX_UPLOAD_BYTES + 1)), 413),
        ("/classes", (b"content-length", b"1000000"), 413),
        ("/predict", (b"transfer-encoding", b"chunked"), 411),
    ],
)
def test_too_much_is_refused_before_the_body_is_read(saved, path, header, status):
    sent, headers = [], [(b"host", b"localhost"), header]

    async def receive():
        raise AssertionError("The body was read.")

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": path, "headers": headers}
    asyncio.run(server.open_app(saved, predict_only=True)(scope, receive, send))
    assert sent[0]["status"] == status


def test_too_many_files_are_refused(serving, saved):
    with serving(saved) as client:
        assert client.post("/predict", files=[("files", ("a", b"x"))] * 257).status_code == 413


def test_the_pages_describe_the_api_and_name_nothing_outside(serving, saved):
    with serving(saved) as client:
        assert "/predict" in client.get("/openapi.json").json()["paths"]
        assert "POST /predict" in client.get("/docs").text
        for path in ("/", "/docs"):
            page = client.get(path)
            assert "default-src 'self'" in page.headers["content-security-policy"]
            for address in re.findall(r'(?:src|href)="(?!data:)([^"]*)"', page.text):
                assert re.match(r"/(?!/)", address) and client.get(address).is_success


def test_a_port_in_use_is_named(cli, saved):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        finished = cli("serve", saved, "--port", taken.getsockname()[1])
    assert finished.status == 2 and "another --port" in finished.err
