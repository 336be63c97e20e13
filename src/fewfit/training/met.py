"""MET, the baseline of "Detach and Unite" (Eq. 4, 5 and 10): Chen et al.'s Meta-Baseline."""

import torch
from torch import Tensor, nn

from fewfit.heads.prototype import Prototype
from fewfit.training.episodic import EpisodicObjective
from fewfit.training.settings import MetaTraining


class MetaTransfer(EpisodicObjective):
    """Cross-entropy of each query's scaled cosine to the prototypes."""

    def __init__(self, encoder: nn.Module, settings: MetaTraining) -> None:
        super().__init__(encoder, settings)
        self.scale = nn.Parameter(torch.tensor(settings.scale), settings.learn_scale)

    def losses(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return {"loss": self.head_loss(Prototype(self.scale), features, labels)}
