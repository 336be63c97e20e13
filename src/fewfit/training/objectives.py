"""What the loop minimises: the supervised loss, MET and A-MET of "Detach and Unite"."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewfit.heads import Support
from fewfit.heads.geometry import cosine
from fewfit.heads.prototype import Prototype


class Objective(nn.Module):
    """Maps a batch to named losses, whose sum is minimised. The main one is named "loss".

    Parameters under an attribute `head` take the schedule's `head_learning_rate`.
    """

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, inputs: Tensor, labels: Tensor) -> dict[str, Tensor]:
        features = self.encoder(inputs)
        # Mixed precision is for the encoder: scaled cosines need more digits than bfloat16 has.
        with torch.autocast(features.device.type, enabled=False):
            return self.losses(features.float(), labels)

    def losses(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError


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


class MetaTransfer(Objective):
    """MET: cross-entropy of each query's scaled cosine to the prototypes (Eq. 4, 5 and 10).

    `labels` is [episodes, images] of base classes: the support class by class, then the queries.
    """

    def __init__(
        self,
        encoder: nn.Module,
        *,
        way: int,
        shot: int,
        scale: float = 10,
        learn_scale: bool = True,
    ) -> None:
        super().__init__(encoder)
        self.way, self.shot = way, shot
        self.scale = nn.Parameter(torch.tensor(float(scale)), requires_grad=learn_scale)

    def losses(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        support, queries = self._divide(features.unflatten(0, labels.shape))
        classes = labels[:, None, : self.way * self.shot : self.shot]
        support_labels, query_labels = self._divide((labels[..., None] == classes).long().argmax(2))
        metric = Prototype(self.scale)
        logits = metric.score(metric.fit(Support(support, support_labels, self.way)), queries)
        return {"loss": functional.cross_entropy(logits.flatten(0, 1), query_labels.flatten())}

    def _divide(self, values: Tensor) -> tuple[Tensor, Tensor]:
        return values[:, : self.way * self.shot], values[:, self.way * self.shot :]


class AdaptiveMetaTransfer(MetaTransfer):
    """A-MET: MET, while the encoder unlearns what the pre-trained `head` reads (Eq. 12 and 13)."""

    def __init__(
        self,
        encoder: nn.Module,
        head: nn.Module,
        *,
        way: int,
        shot: int,
        tau: float = 0.1,
        scale: float = 10,
        learn_scale: bool = True,
    ) -> None:
        super().__init__(encoder, way=way, shot=shot, scale=scale, learn_scale=learn_scale)
        self.head, self.tau = head, tau

    def losses(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        _, queries = self._divide(features.unflatten(0, labels.shape))
        _, base_labels = self._divide(labels)
        logits = self.head(reverse_gradient(queries.flatten(0, 1), self.tau))
        adversarial = functional.cross_entropy(logits, base_labels.flatten())
        return super().losses(features, labels) | {"adversarial_loss": adversarial}


def reverse_gradient(values: Tensor, tau: float) -> Tensor:
    """The same values, whose gradient is multiplied by -tau on its way back (Eq. 11)."""
    constant = values.detach()
    return constant - tau * (values - constant)
