import hashlib
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from fewfit.datasets import downloads
from fewfit.datasets.catalogue import DATASETS, Dataset
from fewfit.datasets.reading import read_data

IMAGES = "train-images-idx3-ubyte.gz"


@pytest.fixture
def offer(tmp_path, make_mnist, monkeypatch):
    """Make `mnist` mean four small files at a port of this machine."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    make_mnist(tmp_path / "site")

    def point_at(port):
        files = {
            f"http://127.0.0.1:{port}/{path.name}": hashlib.sha256(path.read_bytes()).hexdigest()
            for path in (tmp_path / "site").iterdir()
        }
        monkeypatch.setitem(DATASETS, "mnist", Dataset("digits", "generated", files))

    return point_at


@pytest.fixture
def requested(tmp_path, offer):
    """Serve the files, and give the list of paths asked for."""
    paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            paths.append(self.path)

    handler = partial(Handler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        offer(server.server_port)
        yield paths
        server.shutdown()


def statuses(cli):
    return {row["name"]: row["status"] for row in cli("data", "list", "--json").json["datasets"]}


def test_a_data_set_is_downloaded_once_and_then_read_by_name(cli, requested):
    assert statuses(cli)["mnist"] == "available"
    assert Path(cli("data", "get", "mnist", "--json").json["path"], IMAGES).is_file()
    assert statuses(cli)["mnist"] == "downloaded"
    assert len(read_data("MNIST").train) == 12
    assert len(requested) == 4


def test_a_damaged_download_is_fetched_again(requested):
    (downloads.fetch("mnist") / IMAGES).write_bytes(b"damaged")
    assert len(read_data("mnist").train) == 12
    assert requested[4:] == [f"/{IMAGES}"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"\n<!DOCTYPE html><p>Sign in", "a web page"), (b"other", "checksum"), (None, "404")],
)
def test_a_wrong_answer_is_explained_and_not_kept(cli, tmp_path, requested, content, reason):
    served = tmp_path / "site" / IMAGES
    served.write_bytes(content) if content else served.unlink()
    finished = cli("data", "get", "mnist")
    assert finished.status == 1
    assert reason in finished.err
    kept = next(iter(downloads.stored_files("mnist").values())).parent
    assert all(path.suffix == ".gz" and path.name != IMAGES for path in kept.iterdir())


@pytest.mark.parametrize(("listening", "reason"), [(False, "reached"), (True, "does not answer")])
def test_no_network_ends_with_advice_on_working_offline(cli, offer, monkeypatch, listening, reason):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
            monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "0.3")
        offer(silent.getsockname()[1])
        finished = cli("data", "get", "mnist")
    assert finished.status == 1
    assert reason in finished.err
    assert "To work offline" in finished.err


@pytest.mark.parametrize(
    ("name", "advice"), [("mini-imagenet", "image-net.org"), ("coco", "Use one of: mnist")]
)
def test_a_set_that_cannot_be_downloaded_gets_advice(cli, name, advice):
    finished = cli("data", "get", name)
    assert finished.status == 2
    assert advice in finished.err
