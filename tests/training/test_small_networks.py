import pytest
import torch
from torch import nn

from fewfit.backbones.small import Conv4, Conv4Grid, ResNet12, Stem


@pytest.mark.parametrize(
    ("network", "width", "parameters"), [(Conv4, 64, 112_832), (ResNet12, 512, 7_996_800)]
)
def test_the_networks_have_the_papers_shapes(network, width, parameters):
    network, images = network().eval(), torch.randn(1, 3, 32, 32)
    assert network(images).shape == (1, width)
    assert network.forward_features(images).shape == (1, width, 2, 2)
    assert sum(weight.numel() for weight in network.parameters()) == parameters


@pytest.mark.parametrize(("size", "cells"), [(28, 3), (48, 3), (84, 5)])
def test_conv4_grid_has_1600_signed_features_and_maps_of_three_cells_or_more(size, cells):
    network, images = Conv4Grid(), torch.randn(2, 3, size, size)
    features, maps = network(images), network.feature_maps(images)
    assert features.shape == (2, 1600) and features.min() < 0
    assert maps.shape == (2, 64, cells, cells)
    assert size != 84 or torch.equal(features, maps.flatten(1))


@pytest.mark.parametrize("size", [(9, 12), (84, 84)])
def test_the_stem_gives_the_outputs_gradients_and_statistics_of_the_textbook_block(size):
    torch.manual_seed(0)
    stem = Stem(3, 5).double()
    nn.init.normal_(stem.norm.weight)  # a negative gain turns the maximum into the minimum
    nn.init.normal_(stem.norm.bias)
    plain = nn.Sequential(
        nn.Conv2d(3, 5, 3, padding=1, bias=False), nn.BatchNorm2d(5), nn.ReLU(), nn.MaxPool2d(2)
    ).double()
    plain[0].load_state_dict(stem.conv.state_dict())
    plain[1].load_state_dict(stem.norm.state_dict())
    images = (torch.randn(5, 3, *size, dtype=torch.float64) + 2).requires_grad_()

    def results(block):
        outputs = block(images)
        gradients = torch.autograd.grad(outputs.sin().sum(), [images, *block.parameters()])
        return [outputs, *gradients, *block.buffers()]

    torch.testing.assert_close(results(stem), results(plain))


def test_the_stem_trains_in_mixed_precision():
    torch.manual_seed(0)
    stem, images = Stem(3, 8), torch.randn(2, 3, 8, 8).bfloat16()
    with torch.autocast("cpu"):
        outputs = stem(images)
    outputs.sum().backward()
    assert outputs.dtype == torch.bfloat16 and stem.conv.weight.grad.isfinite().all()
    torch.testing.assert_close(outputs.float(), stem(images.float()), rtol=0.03, atol=0.03)
