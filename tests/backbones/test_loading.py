import hashlib
import json
import socket
import threading
import time
from argparse import Namespace
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest
import safetensors.torch
import timm
import torch

from fewfit.backbones.loading import load_backbone, save_backbone
from fewfit.errors import InputError, WeightsUnavailableError
from fewfit.features.pooling import find_taps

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
            self.body = server.files.get(self.path.rpartition("/")[2], server.body)
            time.sleep(server.delay)
            self.send_response(403 if server.error else 200)
            self.send_header("X-Error-Code", server.error)
            self.send_header("Content-Length", str(len(self.body)))
            self.send_header("ETag", hashlib.sha256(self.body).hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.delay, server.error, server.body, server.files = 0, 0, "", b"", {}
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
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "0.3")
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


def test_a_slow_hub_is_given_the_time_that_its_own_setting_allows(fake_hub, monkeypatch):
    fake_hub.body = safetensors.torch.save(timm.create_model("test_resnet").state_dict())
    fake_hub.delay = 0.2
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "0.05")
    with pytest.raises(WeightsUnavailableError):
        load_backbone("test_resnet")
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "30")
    assert load_backbone("test_resnet").width > 0


def test_a_gated_network_asks_for_a_token(fake_hub):
    fake_hub.error = "GatedRepo"
    with pytest.raises(WeightsUnavailableError, match=r"gated.*HF_TOKEN"):
        load_backbone("test_resnet")


def test_a_hub_repository_of_timms_keeps_its_shape_and_preprocessing(fake_hub, tmp_path):
    published = timm.create_model("test_vit", depth=2, num_classes=5).eval()
    config = {
        "architecture": "test_vit",
        "model_args": {"depth": 2},
        "pretrained_cfg": {"mean": [0.1, 0.2, 0.3]},
    }
    fake_hub.files["config.json"] = json.dumps(config).encode()
    fake_hub.body = safetensors.torch.save(published.state_dict())
    save_backbone(load_backbone("hf-hub:someone/birds"), tmp_path)
    backbone = load_backbone(tmp_path)
    assert backbone.preprocessing.mean == (0.1, 0.2, 0.3)
    published.reset_classifier(0)
    torch.testing.assert_close(backbone.network(IMAGES), published(IMAGES))


def test_a_transformers_classifier_gives_its_class_token_and_its_depths(fake_hub, tmp_path):
    import transformers

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.ViTConfig(num_hidden_layers=2, image_size=160, **sizes)
    published = transformers.ViTForImageClassification(config).eval()
    published.save_pretrained(tmp_path / "theirs")
    stated = tmp_path / "theirs" / "config.json"
    stated.write_text(json.dumps(json.loads(stated.read_text()) | {"_name_or_path": "/private"}))
    settings = {"image_mean": [0.5] * 3, "size": {"height": 160, "width": 160}}
    (tmp_path / "theirs" / "preprocessor_config.json").write_text(json.dumps(settings))
    fake_hub.files = {file.name: file.read_bytes() for file in (tmp_path / "theirs").iterdir()}
    save_backbone(load_backbone("someone/birds"), tmp_path)
    for backbone in load_backbone(tmp_path), load_backbone(tmp_path / "theirs"):
        assert (backbone.preprocessing.size, backbone.preprocessing.mean) == (160, (0.5,) * 3)
        expected = published.vit(IMAGES).last_hidden_state[:, 0]
        torch.testing.assert_close(backbone.network(IMAGES), expected)
    assert len(find_taps(backbone)) > 1 and b"/private" not in backbone.spec.as_file()


def test_a_lightning_checkpoint_gives_the_network_inside_it(tmp_path):
    network = timm.create_model("test_resnet", num_classes=0).eval()
    wrapper = torch.nn.ModuleDict({"head": torch.nn.Linear(96, 3), "encoder": network})
    settings = {"options": Namespace(rate=0.1), "data": tmp_path, "loss": torch.nn.MSELoss()}
    torch.save(
        {"state_dict": wrapper.state_dict(), "hyper_parameters": settings}, tmp_path / "a.ckpt"
    )
    backbone = load_backbone(f"test_resnet={tmp_path / 'a.ckpt'}")
    torch.testing.assert_close(backbone.network(IMAGES), network(IMAGES))


def test_a_module_has_its_own_mean_and_deviation():
    module = timm.create_model("test_vit", num_classes=0)
    own = load_backbone(module).preprocessing
    assert (own.size, own.mean) == (160, module.pretrained_cfg["mean"])
    given = load_backbone(module, mean=[0, 0, 0], std=[1, 1, 2]).preprocessing
    assert (given.mean, given.std) == ((0, 0, 0), (1, 1, 2))
    with pytest.raises(InputError, match="three numbers"):
        load_backbone(module, std=[1, 1, 0])
