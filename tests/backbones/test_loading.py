import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest
import safetensors.torch
import timm
import torch

from fewfit.backbones import hub
from fewfit.backbones.loading import load_backbone, save_backbone
from fewfit.errors import InputError, WeightsUnavailableError

IMAGES = torch.rand(2, 3, 160, 160)


@pytest.fixture
def point_hub_at(monkeypatch, tmp_path):
    def point(port):
        template = f"http://127.0.0.1:{port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)

    return point


@pytest.fixture
def fake_hub(point_hub_at):
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests += 1
            server.agent = self.headers["User-Agent"]
            self.send_response(200)
            self.send_header("Content-Length", str(len(server.body)))
            self.send_header("ETag", hashlib.sha256(server.body).hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = 0
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        point_hub_at(server.server_port)
        yield server
        server.shutdown()


def test_weights_are_downloaded_once_and_then_no_request_is_made(fake_hub):
    published = timm.create_model("test_resnet").eval()
    fake_hub.body = safetensors.torch.save(published.state_dict())
    load_backbone("test_resnet")
    requests = fake_hub.requests
    backbone = load_backbone("test_resnet")
    assert fake_hub.requests == requests > 0
    assert "torch" not in fake_hub.agent  # which the hub's telemetry would add
    assert backbone.name == "test_resnet.r160_in1k"
    published.reset_classifier(0)
    torch.testing.assert_close(backbone.network(IMAGES), published(IMAGES))


def test_a_web_page_in_place_of_weights_is_caught_and_not_kept(fake_hub):
    fake_hub.body = b"<html>Sign in to the hotel's network</html>"
    with pytest.raises(WeightsUnavailableError, match="not a weights file"):
        load_backbone("test_resnet")
    fake_hub.body = safetensors.torch.save(timm.create_model("test_resnet").state_dict())
    assert load_backbone("test_resnet").width > 0


@pytest.mark.parametrize("listening", [False, True])
def test_a_hub_that_refuses_or_never_answers_says_how_to_work_offline(
    point_hub_at, monkeypatch, listening
):
    monkeypatch.setattr(hub, "_ANSWER_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        point_hub_at(silent.getsockname()[1])
        with pytest.raises(WeightsUnavailableError, match=r"work offline.*=FILE"):
            load_backbone("test_resnet")


@pytest.mark.parametrize("classes", [0, 7, 1000])
def test_local_weights_load_with_any_classifier_or_none(tmp_path, classes):
    network = timm.create_model("test_vit", num_classes=classes).eval()
    torch.save({"state_dict": network.state_dict()}, tmp_path / "mine.pth")
    backbone = load_backbone(f"test_vit={tmp_path / 'mine.pth'}")
    network.reset_classifier(0)
    torch.testing.assert_close(backbone.network(IMAGES), network(IMAGES))
    assert str(tmp_path) not in backbone.spec.model_dump_json()


def test_weights_of_another_network_are_refused(tmp_path):
    torch.save(timm.create_model("test_vit").state_dict(), tmp_path / "mine.pth")
    with pytest.raises(InputError, match="do not fit"):
        load_backbone(f"test_resnet={tmp_path / 'mine.pth'}")


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"weight": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(InputError, match="not a file of weights"):
        load_backbone(f"test_resnet={tmp_path / 'trap.pth'}")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["test_vit", "conv4"])
def test_a_saved_backbone_opens_the_same_and_at_another_size(tmp_path, name):
    backbone = load_backbone(name, size=160, pretrained=False)
    save_backbone(backbone, tmp_path)
    assert load_backbone(tmp_path).fingerprint() == backbone.fingerprint()
    assert load_backbone(tmp_path, size=64).width == backbone.width


def test_an_unknown_name_suggests_a_known_one():
    with pytest.raises(InputError, match=r"Did you mean resnet18\.a1_in1k"):
        load_backbone("resnet18.a1_ink")
