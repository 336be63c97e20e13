import hashlib
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch
from torch import nn
from torchvision import models

from fewfit.backbones.backbone import normalise
from fewfit.backbones.loading import load_backbone, save_backbone
from fewfit.errors import InputError, WeightsUnavailableError
from fewfit.images.preprocessing import Preprocessing

NAME = "torchvision/squeezenet1_1"


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Points the network's address at this machine, with an empty cache."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    weights = models.SqueezeNet1_1_Weights.IMAGENET1K_V1.value
    return lambda port, file: monkeypatch.setattr(weights, "url", f"http://127.0.0.1:{port}/{file}")


@pytest.fixture
def server(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_weights_are_downloaded_once_and_quietly(publish, server, tmp_path, capsys):
    original = models.squeezenet1_1()
    torch.save(original.state_dict(), tmp_path / "weights")
    file = f"net-{hashlib.sha256((tmp_path / 'weights').read_bytes()).hexdigest()[:8]}.pth"
    (tmp_path / "weights").rename(tmp_path / file)
    publish(server.server_port, file)
    load_backbone(NAME)
    (tmp_path / file).unlink()
    assert load_backbone(NAME).network.features[0].weight.equal(original.features[0].weight)
    assert not capsys.readouterr().out


def test_a_download_with_the_wrong_hash_is_not_kept(publish, server, tmp_path):
    (tmp_path / "net-0123abcd.pth").write_text("<html>Sign in</html>")
    publish(server.server_port, "net-0123abcd.pth")
    with pytest.raises(WeightsUnavailableError, match="hash"):
        load_backbone(NAME)
    assert not list((tmp_path / "torch").rglob("*.pth*"))


def test_a_server_that_never_answers_is_given_up(publish, monkeypatch):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "0.1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        publish(silent.getsockname()[1], "net-0123abcd.pth")
        with pytest.raises(WeightsUnavailableError, match=f"--backbone {NAME}=FILE"):
            load_backbone(NAME)


def test_googlenet_gives_torchvisions_features_after_saving_too(tmp_path):
    original = models.googlenet(transform_input=True, init_weights=False).eval()
    for layer in original.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_uniform_(layer.weight)
    torch.save(original.state_dict(), tmp_path / "weights.pth")
    save_backbone(load_backbone(f"torchvision/googlenet={tmp_path}/weights.pth"), tmp_path)
    backbone, original.fc = load_backbone(tmp_path), nn.Identity()
    pixels = torch.randint(256, (1, 40, 40, 3), dtype=torch.uint8)
    with torch.no_grad():
        expected = original(normalise(pixels, Preprocessing()))
        found = backbone.network(normalise(pixels, backbone.preprocessing))
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)


def test_mnasnet_loads_from_safetensors_and_its_statistics_can_follow_training(tmp_path):
    save_backbone(load_backbone("torchvision/mnasnet0_5", pretrained=False), tmp_path)
    layers = load_backbone(tmp_path).network.modules()
    assert {layer.momentum for layer in layers if isinstance(layer, nn.BatchNorm2d)} == {0.1}


def test_densenets_old_layer_names_are_understood(tmp_path):
    state = models.densenet121().state_dict()
    old = {name.replace(".norm1.", ".norm.1."): tensor for name, tensor in state.items()}
    torch.save(old, tmp_path / "old.pth")
    loaded = load_backbone(f"torchvision/densenet121={tmp_path}/old.pth").network.state_dict()
    assert all(tensor.equal(state[name]) for name, tensor in loaded.items())


def test_faults_in_the_name_the_size_and_the_file_are_explained(tmp_path):
    torch.save({"weight": torch.zeros(1)}, tmp_path / "other.pth")
    with pytest.raises(InputError, match="do not fit"):
        load_backbone(f"{NAME}={tmp_path}/other.pth")
    with pytest.raises(InputError, match="no classifier named 'nothing'"):
        load_backbone("torchvision/nothing", pretrained=False)
    with pytest.raises(InputError, match="63 pixels"):
        load_backbone("torchvision/alexnet", size=32, pretrained=False)
