"""A-MET: Zheng, Zhang, Tian, Zeng and Du, "Detach and unite", Eq. 11 to 13."""

from torch import Tensor, nn
from torch.nn import functional

from fewfit.training.met import MetaTransfer
from fewfit.training.settings import MetaTraining


class AdaptiveMetaTransfer(MetaTransfer):
    """MET, while the encoder unlearns what the pre-trained `classifier` reads in the queries."""

    def __init__(self, encoder: nn.Module, settings: MetaTraining, classifier: nn.Module) -> None:
        super().__init__(encoder, settings)
        self.head = classifier
        if settings.adversary_start == "random":
            classes, width = classifier.get_parameter("weight").shape
            self.head = nn.Linear(width, classes)

    def losses(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        _, queries, in_episode = self.episodes(features, labels)
        targets = self.divide(labels)[1] if self.settings.adversary_labels == "base" else in_episode
        logits = self.head(reverse_gradient(queries.flatten(0, 1), self.settings.tau))
        adversarial = functional.cross_entropy(logits, targets.flatten())
        return super().losses(features, labels) | {"adversarial_loss": adversarial}


def reverse_gradient(values: Tensor, tau: float) -> Tensor:
    """The same values, whose gradient is multiplied by -tau on its way back (Eq. 11)."""
    constant = values.detach()
    return constant - tau * (values - constant)
