"""A small network that learns to say whether a query's maps and a class's belong together.

Sung et al. 2018, "Learning to Compare: Relation Network for Few-Shot Learning". A class's maps are
the mean of its support's, where the paper sums them, so that one network serves any shot.
"""

import math

from torch import Tensor, nn
from torch.nn import functional

from fewfit.heads.protocol import Support

_FILTERS, _HIDDEN = 64, 8  # the paper's


class RelationNet(nn.Module):
    """The sigmoid of a logit is the paper's relation score."""

    reads = "maps"
    transductive = False
    needs_training = True

    def __init__(self, shape: tuple[int, int, int]) -> None:
        super().__init__()
        channels, height, width = shape
        self.relation = nn.Sequential(
            *_block(2 * channels),
            *_block(_FILTERS),
            nn.Flatten(),
            nn.Linear(_FILTERS * math.ceil(height / 4) * math.ceil(width / 4), _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, 1),
        )

    def fit(self, support: Support) -> Tensor:
        return support.class_means()

    def score(self, state: Tensor, queries: Tensor) -> Tensor:
        # The first convolution is linear, so each half of a pair goes through it only once.
        for_class, for_query = self.relation[0].get_parameter("weight").chunk(2, dim=1)
        pairs = _convolve(state, for_class)[:, None] + _convolve(queries, for_query)[:, :, None]
        return self.relation[1:](pairs.flatten(0, 2)).view(pairs.shape[:3])

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The squared error of each relation score, against 1 for a match and 0 otherwise."""
        matches = functional.one_hot(labels, logits.shape[1]).to(logits.dtype)
        return functional.mse_loss(logits.sigmoid(), matches)


def _block(inputs: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, _FILTERS, 3, padding=1, bias=False)
    return [convolution, nn.BatchNorm2d(_FILTERS), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()]


def _convolve(maps: Tensor, filters: Tensor) -> Tensor:
    return functional.conv2d(maps.flatten(0, 1), filters, padding=1).unflatten(0, maps.shape[:2])
