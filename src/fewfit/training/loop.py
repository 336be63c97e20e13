"""The one training loop: any objective, on any source of batches."""

import math
import time
from collections.abc import Callable
from functools import reduce
from pathlib import Path

import torch
from lightning_fabric import Fabric
from torch import Tensor, nn

from fewfit.errors import FewfitError
from fewfit.progress import progress
from fewfit.training.batches import Batches
from fewfit.training.checkpoint import Position, changing_weights, load_checkpoint, save_checkpoint
from fewfit.training.devices import single_fabric
from fewfit.training.history import Epoch, Outcome
from fewfit.training.objectives import Objective, checked_losses
from fewfit.training.optimizers import make_optimizer
from fewfit.training.settings import Schedule

CHECKPOINT_SECONDS = 60
# Reading a loss makes an accelerator wait, so there it is done for several steps at once.
_STEPS_BETWEEN_READS = 25
# Under BatchNorm a runaway loss can stay finite. One that ends this many times higher has diverged.
_RUNAWAY = 100


class DivergedError(FewfitError):
    """The loss or the weights ran away."""


class NoStepError(FewfitError):
    """Training ended before its first step."""


def train(
    objective: Objective,
    batches: Batches,
    schedule: Schedule,
    *,
    validate: Callable[[], float] | None = None,
    validate_start: bool = False,
    device: str | Fabric = "auto",
    deadline: float | None = None,
    checkpoint: Path | None = None,
    on_epoch: Callable[[Outcome], None] | None = None,
    compiled: bool = False,
    description: str = "Training",
) -> Outcome:
    """Train the parameters of `objective` that require gradients, in place.

    `validate` scores the weights as they are (higher is better), in eval mode and without
    gradients. The objective ends in eval mode, on the device, with the best validated weights (the
    later of equals), or else the last. `validate_start` records a score before the first step, but
    those weights are never chosen. No step begins that would end after `deadline`, a time on
    `time.monotonic`'s clock. Training goes on from `checkpoint` if that file exists.
    """
    if isinstance(device, str):
        on_features = next(objective.encoder.parameters(), None) is None
        device = single_fabric(device, mixed_precision=not on_features)
    loop = _Loop(objective, batches, schedule, device, validate, checkpoint, compiled)
    outcome, steps = loop.position.outcome, schedule.epochs * batches.steps_per_epoch
    if validate_start and not outcome.steps:
        outcome.epochs.append(Epoch(epoch=0, validation=loop.score()))

    step_seconds = 0.0
    gpus = [device.device] if device.device.type == "cuda" else []
    with (
        progress(description, steps) as advance,
        torch.random.fork_rng(gpus, device_type="cuda"),
        torch.enable_grad(),
    ):
        advance(outcome.steps)
        loop.set_training_mode()
        while outcome.steps < steps:
            began = time.monotonic()
            if deadline is not None and device.broadcast(began + step_seconds > deadline):
                break
            loop.step(outcome.steps / steps)
            step_seconds = time.monotonic() - began
            advance(1)
            if outcome.steps % batches.steps_per_epoch == 0:
                loop.end_epoch()
                if on_epoch and device.is_global_zero:
                    on_epoch(outcome)
    outcome.finished = outcome.steps == steps
    loop.finish()
    return outcome


class _Loop:
    def __init__(
        self,
        objective: Objective,
        batches: Batches,
        schedule: Schedule,
        fabric: Fabric,
        validate: Callable[[], float] | None,
        checkpoint: Path | None,
        compiled: bool,
    ) -> None:
        self.objective, self.batches, self.schedule = objective, batches, schedule
        self.fabric, self.validate, self.checkpoint = fabric, validate, checkpoint
        objective.to(fabric.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if not any(weight.requires_grad for weight in objective.parameters()):
            raise NoStepError("Every parameter is frozen, so there is nothing to train.")
        self.optimizer = make_optimizer(objective, schedule, fabric.device)
        self.rates = [group["lr"] for group in self.optimizer.param_groups]
        self.position = Position()
        self.best: dict[str, Tensor] = {}
        if checkpoint and checkpoint.exists():
            self.position, self.best = load_checkpoint(checkpoint, objective, self.optimizer)
        # On a GPU this mode also captures the step as a CUDA graph.
        module = torch.compile(objective, mode="reduce-overhead") if compiled else objective
        self.model = fabric.setup_module(module)  # type: ignore[arg-type]
        self.unread: list[dict[str, Tensor]] = []
        self.saved_at = time.monotonic()
        self.began_at = self.saved_at - self.position.outcome.seconds

    def set_training_mode(self) -> None:
        self.objective.train()
        # A new head's BatchNorm has no statistics worth keeping.
        for module in self.objective.encoder.modules() if self.schedule.freeze_batchnorm else ():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()

    def step(self, done: float) -> None:
        outcome, fabric = self.position.outcome, self.fabric
        factor = self.schedule.rate_factor(outcome.steps, self.batches.steps_per_epoch)
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * factor
        self._seed_dropout()
        losses = self.model(*self.batches.batch(outcome.steps, done, fabric))
        fabric.backward(reduce(torch.add, checked_losses(self.objective, losses).values()))
        self.optimizer.step()
        self.optimizer.zero_grad()
        outcome.steps += 1
        self.unread.append({name: loss.detach().clone() for name, loss in losses.items()})
        if fabric.device.type == "cpu" or len(self.unread) == _STEPS_BETWEEN_READS:
            self._read_losses()
            inside_epoch = outcome.steps % self.batches.steps_per_epoch
            if inside_epoch and time.monotonic() - self.saved_at >= CHECKPOINT_SECONDS:
                self._save()

    def end_epoch(self) -> None:
        self._read_losses()
        outcome, length = self.position.outcome, self.batches.steps_per_epoch
        means = {name: total / length for name, total in self.position.loss_sums.items()}
        epoch = Epoch(epoch=outcome.steps // length, losses=means)
        self.position.loss_sums = {}
        if epoch.epoch % self.schedule.validate_every == 0 or epoch.epoch == self.schedule.epochs:
            epoch.validation = self.score()
            self.set_training_mode()
        best = -math.inf if outcome.best_validation is None else outcome.best_validation
        if epoch.validation is not None and epoch.validation >= best:
            outcome.best_epoch, outcome.best_validation = epoch.epoch, epoch.validation
            self.best = changing_weights(self.objective)
        epoch.seconds = time.monotonic() - self.began_at
        outcome.epochs.append(epoch)
        self._save()

    def score(self) -> float | None:
        if self.validate is None:
            return None
        self.objective.eval()
        with torch.no_grad():
            score = float(self.validate()) if self.fabric.is_global_zero else 0.0
        return self._finite(self.fabric.broadcast(score), "the validation score")

    def finish(self) -> None:
        outcome = self.position.outcome
        if not outcome.steps:
            raise NoStepError("The time limit ended before one training step. Allow more time.")
        self._read_losses()
        self._check_weights()
        last = outcome.epochs[-1].losses.get("loss", 0) if outcome.epochs else 0
        if last > _RUNAWAY * max(self.position.first_loss or 0, 1):
            raise self._diverged(f"the loss rose from {self.position.first_loss:.3g} to {last:.3g}")
        self.objective.load_state_dict(self.best, strict=False)
        self.objective.eval()
        outcome.seconds = time.monotonic() - self.began_at

    def _seed_dropout(self) -> None:
        """Random layers draw from the seed and the step, so that resuming is exact."""
        device, step = self.fabric.device, self.position.outcome.steps
        seed = hash((self.batches.seed, step, self.fabric.global_rank)) % 2**63
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(seed)
        elif device.type == "mps":
            torch.mps.manual_seed(seed)

    def _read_losses(self) -> None:
        sums = self.position.loss_sums
        for losses in self.unread:
            for name, loss in losses.items():
                mean = self.fabric.strategy.all_reduce(loss, reduce_op="mean")
                sums[name] = sums.get(name, 0) + self._finite(float(mean), "the loss")
            if self.position.first_loss is None:
                self.position.first_loss = sums.get("loss", 0)
        self.unread.clear()

    def _save(self) -> None:
        self.saved_at = time.monotonic()
        if self.checkpoint and self.fabric.is_global_zero:
            self._check_weights()
            self.position.outcome.seconds = self.saved_at - self.began_at
            save_checkpoint(
                self.checkpoint, self.position, self.objective, self.best, self.optimizer
            )

    def _check_weights(self) -> None:
        trained = [weight for weight in self.objective.parameters() if weight.requires_grad]
        if not all(weight.isfinite().all() for weight in trained):
            raise self._diverged("a weight is no longer finite")

    def _finite(self, value: float, what: str) -> float:
        if not math.isfinite(value):
            raise self._diverged(f"{what} is {value}")
        return value

    def _diverged(self, reason: str) -> DivergedError:
        return DivergedError(
            f"Training diverged by step {self.position.outcome.steps}: {reason}. "
            f"Use a learning rate below {self.schedule.learning_rate:g}."
        )
