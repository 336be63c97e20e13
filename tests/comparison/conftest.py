import pytest
import torch
from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.spec import BackboneSpec
from fewfit.images.preprocessing import Preprocessing


def _backbone(name, network):
    preprocessing = Preprocessing(size=16)
    spec = BackboneSpec(
        name=name, library="custom", architecture="custom", preprocessing=preprocessing
    )
    return Backbone(network.eval(), spec)


def _convolution(width):
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, width, 1), nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten())


@pytest.fixture(scope="session")
def seeing():
    """It tells colours apart."""
    return _backbone("seeing", _convolution(64))


@pytest.fixture(scope="session")
def blind():
    """It is smaller, and gives every image the same features."""
    network = _convolution(4)
    nn.init.zeros_(network[0].weight)
    return _backbone("blind", network)


@pytest.fixture(autouse=True)
def _no_collection(monkeypatch):
    """A full collection before each trial would take most of these tests' time."""
    monkeypatch.setattr("gc.collect", lambda: 0)


@pytest.fixture
def photos(make_photos, tmp_path):
    return make_photos(tmp_path / "photos", count=6)


@pytest.fixture
def trials_run(monkeypatch):
    """Each trial that is really run, as (task, network, settings)."""
    from fewfit.comparison import sweep

    seen, run_trial = [], sweep.run_trial

    def watched(*trial):
        seen.append(trial)
        return run_trial(*trial)

    monkeypatch.setattr(sweep, "run_trial", watched)
    return seen
