import pytest
import torch
from torch import nn

from fewfit.backbones.loading import load_backbone
from fewfit.workflows.train import train

RECIPE = """
size = 16
precision = "float32"  # bfloat16 gives wrong gradients for a strided convolution of one pixel
holdout = 4
pretrain = { epochs = 2, batch_size = 6, learning_rate = 0.01 }
meta = { epochs = 2, episodes_per_epoch = 1, way = 2, query = 2 }
validation = { episodes = 4, way = 2, query = 2 }
"""
SPLITS = {
    "train": {"blue": (40, 60, 200), "green": (40, 180, 60), "red": (200, 50, 40)},
    "val": {"grey": (120, 120, 120), "pink": (240, 150, 200)},
    "test": {"cyan": (40, 200, 200), "sand": (200, 190, 90), "straw": (205, 195, 90)},
}


@pytest.fixture(scope="session")
def data(tmp_path_factory, make_photos):
    """Splits of different classes, eight images each. Sand and straw are hard to tell apart."""
    folder = tmp_path_factory.mktemp("colours")
    for split, colours in SPLITS.items():
        for seed, name in enumerate(colours):
            make_photos(folder / split, count=8, seed=seed, colours={name: colours[name]})
    return folder


@pytest.fixture(scope="session")
def runs(tmp_path_factory, data):
    """A folder with two tiny finished runs, `amet` and `met`."""
    folder = tmp_path_factory.mktemp("runs")
    (folder / "tiny.toml").write_text(RECIPE)
    for method in ("amet", "met"):
        overrides = [f"meta.method={method}"]
        train(folder / "tiny.toml", data, folder / method, overrides=overrides, device="cpu")
    return folder


@pytest.fixture
def mean_colour():
    """An encoder whose features are an image's mean colour."""
    network = nn.Sequential(nn.Conv2d(3, 3, 1, bias=False), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    network[0].weight.data = torch.eye(3)[..., None, None]
    return load_backbone(network, size=16)
