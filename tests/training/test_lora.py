import torch
from torch import nn
from torch.nn import functional

from fewfit.training.lora import LowRank


class ReadsAWeight(nn.Module):
    def __init__(self):
        super().__init__()
        self.called, self.read = nn.Linear(16, 16), nn.Linear(16, 16)

    def forward(self, rows):
        return functional.linear(self.called(rows).tanh(), self.read.weight)


def test_a_layer_is_adapted_whether_it_is_called_or_only_its_weight_is_read():
    torch.manual_seed(0)
    network, rows = ReadsAWeight(), torch.randn(4, 16)
    names, adapted = set(network.state_dict()), LowRank(network)
    adapted(rows).square().sum().backward()
    assert [bool(term.up.weight.grad.any()) for term in adapted.terms] == [True, True]
    for term in adapted.terms:
        nn.init.normal_(term.up.weight)
    expected = adapted(rows)
    adapted.merge()
    torch.testing.assert_close(network(rows), expected)
    assert set(network.state_dict()) == names and type(network.read) is nn.Linear
