"""What the loop minimises, and the supervised loss of pre-training."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewfit.errors import InputError
from fewfit.heads.geometry import cosine


class Objective(nn.Module):
    """Maps a batch to named losses, whose sum is minimised. The main one is named "loss".

    Parameters under an attribute `head` take the schedule's `head_learning_rate`.
    """

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, inputs: Tensor, labels: Tensor) -> dict[str, Tensor]:
        features = self.encode(inputs, labels)
        # Mixed precision is for the encoder: scaled cosines need more digits than bfloat16 has.
        with torch.autocast(features.device.type, enabled=False):
            return self.losses(features.float(), labels)

    def encode(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return self.encoder(inputs)

    def losses(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError


def checked_losses(objective: Objective, losses: object) -> Mapping[str, Tensor]:
    source = f"{type(objective).__name__}.losses"
    if not isinstance(losses, Mapping):
        gave = "None" if losses is None else f"a {type(losses).__name__}"
        raise InputError(f'{source} gave {gave}. Return named losses, as in {{"loss": loss}}.')
    for name, loss in losses.items():
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            gave = f"the shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else repr(loss)
            raise InputError(
                f"{source} gave {gave} as {name!r}. All that it returns is summed and minimised, "
                "so each must be a tensor of one value."
            )
    return losses


class Supervised(Objective):
    """Cross-entropy of a head on the encoder (Eq. 1 and 2). For features, give `nn.Identity()`."""

    def __init__(self, encoder: nn.Module, head: nn.Module, label_smoothing: float = 0) -> None:
        super().__init__(encoder)
        self.head, self.label_smoothing = head, label_smoothing

    def losses(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        logits = self.head(features)
        loss = functional.cross_entropy(logits, labels, label_smoothing=self.label_smoothing)
        return {"loss": loss}


class CosineClassifier(nn.Linear):
    """Each class's scaled cosine, at the scale of Gidaris and Komodakis 2018."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__(width, classes, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return 10 * cosine(features, self.weight)
