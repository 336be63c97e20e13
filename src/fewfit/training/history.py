"""What a stage of training did, epoch by epoch. It needs no torch."""

from pydantic import BaseModel


class Epoch(BaseModel):
    """Epochs count from 1. Epoch 0, where there is one, is a validation before the first step."""

    epoch: int
    # Means over the epoch's steps, under the objective's names.
    losses: dict[str, float] = {}
    validation: float | None = None
    # Since the stage began.
    seconds: float = 0


class Outcome(BaseModel):
    steps: int = 0
    seconds: float = 0
    epochs: list[Epoch] = []
    # The epoch whose weights were kept, and its score. None where nothing was validated.
    best_epoch: int | None = None
    best_validation: float | None = None
    # False when a deadline cut the schedule short.
    finished: bool = False
