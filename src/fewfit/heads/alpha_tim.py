"""TIM with Tsallis's α-entropy, which tolerates queries of unequal classes.

Veilleux, Boudiaf, Piantanida and Ben Ayed 2021, "Realistic Evaluation of Transductive Few-Shot
Learning".
"""

from dataclasses import dataclass

from torch import Tensor

from fewfit.heads.tim import TIM


@dataclass(frozen=True)
class AlphaTIM(TIM):
    """`alpha` is above 1. None takes the authors' 2 at one shot, 7 from five shots, 5 between."""

    support_weight: float = 1.0
    conditional_weight: float = 1.0
    alpha: float | None = None

    def negentropy_slope(self, shares: Tensor, shot: float) -> Tensor:
        alpha = self.alpha or (2.0 if shot < 2 else 5.0 if shot < 5 else 7.0)
        # The floor keeps powers out of the subnormal range, where processors are slow.
        return alpha / (alpha - 1) * ((alpha - 1) * (shares + 1e-12).log()).clamp_min(-40).exp()
