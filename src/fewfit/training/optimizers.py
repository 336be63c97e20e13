"""The optimiser that a schedule names."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from fewfit.training.settings import Schedule

# The quintic of Jordan et al. 2024, whose five steps bring every singular value near to 1.
_NEWTON_SCHULZ, _NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 5


def make_optimizer(
    objective: nn.Module, schedule: Schedule, device: torch.device
) -> torch.optim.Optimizer:
    """Parameters under an attribute `head` take the schedule's `head_learning_rate`."""
    by_rate: dict[float, list[nn.Parameter]] = {}
    for name, parameter in objective.named_parameters():
        if parameter.requires_grad:
            own_rate = schedule.head_learning_rate if name.startswith("head.") else None
            by_rate.setdefault(own_rate or schedule.learning_rate, []).append(parameter)
    groups = [{"params": parameters, "lr": rate} for rate, parameters in by_rate.items()]
    decay, momentum = schedule.weight_decay, schedule.momentum
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=momentum, nesterov=momentum > 0, weight_decay=decay)
    if schedule.optimizer == "muon":
        return Muon(groups, {"momentum": momentum, "weight_decay": decay})
    adam = torch.optim.Adam if schedule.optimizer == "adam" else torch.optim.AdamW
    return adam(groups, betas=(momentum, 0.999), weight_decay=decay, fused=device.type != "mps")


class Muon(torch.optim.Optimizer):
    """Nesterov SGD, whose step for a convolution's filters is orthogonalised (Jordan et al. 2024).

    Filters keep their norm, which BatchNorm makes meaningless, so their rate is an angle a step.
    torch's own Muon takes only matrices, and works in bfloat16, which most processors lack.
    """

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight, weight.grad, group)

    def _update(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        are_filters = weight.ndim == 4
        gradient = gradient.add(weight, alpha=0 if are_filters else group["weight_decay"])
        velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
        step = gradient.add(
            velocity.mul_(group["momentum"]).add_(gradient), alpha=group["momentum"]
        )
        if not are_filters:
            weight.sub_(step, alpha=group["lr"])
            return
        norm, step = weight.norm(), orthogonalised(step.flatten(1))
        weight.sub_(step.view(weight.shape) * (norm * group["lr"] / math.sqrt(min(step.shape))))
        weight.mul_(norm / weight.norm())


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with the same singular vectors, and singular values of about 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp_min(1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
