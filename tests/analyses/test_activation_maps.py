import pytest
import timm
import torch
from torch import nn

from fewfit.backbones.small import Conv4
from fewfit.errors import InputError
from fewfit.features.activation import activation_maps


def images(size):
    return torch.randn(2, 3, size, size, generator=torch.Generator().manual_seed(0))


def test_under_average_pooling_the_map_is_the_class_activation_map():
    torch.manual_seed(0)
    network, weights = Conv4().eval(), torch.rand(64) - 0.3
    expected = torch.einsum("bchw,c->bhw", network.forward_features(images(64)), weights).relu()
    found = activation_maps(network, images(64), lambda features: features @ weights)
    torch.testing.assert_close(found, expected.detach() / expected.amax((1, 2), keepdim=True))


@pytest.mark.parametrize(
    ("name", "options"),
    [("test_vit", {"img_size": 64}), ("test_vit", {"img_size": 64, "reg_tokens": 2})],
    ids=["class token", "with registers"],
)
def test_a_transformer_is_mapped_on_its_patches(name, options):
    torch.manual_seed(0)
    network = timm.create_model(name, num_classes=0, **options)
    found = activation_maps(network, images(64), lambda features: features[:, 0])
    assert found.shape == (2, 4, 4) and (found.amax((1, 2)) == 1).all()


def test_the_map_peaks_on_the_evidence_even_for_a_frozen_network_without_autograd(mean_colour):
    network = mean_colour.network.requires_grad_(False).train()
    with torch.inference_mode():
        picture = torch.zeros(1, 3, 8, 8)
        picture[0, 0, 2, 5] = picture[0, 1, 6, 1] = 1
        found = activation_maps(network, picture, lambda features: features[:, 0])
    assert found[0].nonzero().tolist() == [[2, 5]]
    assert network.training and not any(module._forward_hooks for module in network.modules())


def test_a_network_with_no_grid_is_refused():
    network = nn.Sequential(nn.Flatten(), nn.Linear(192, 2))
    with pytest.raises(InputError, match="no grid"):
        activation_maps(network, images(8), lambda features: features[:, 0])
