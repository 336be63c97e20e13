"""Sources of batches. Each batch is a pure function of the seed and the step.

Every process draws the whole batch and keeps its own share, so the update does not depend on how
many processes there are.
"""

import math
from typing import Protocol

import numpy as np
import torch
from lightning_fabric import Fabric
from numpy.typing import ArrayLike
from torch import Tensor

from fewfit.errors import InputError
from fewfit.evaluation.episodes import Episodes, check_episode_shape, draw_episodes
from fewfit.training.augment import NOISE_WIDTH, Augmenter, send

_ORDER, _CHANGES = 0, 1  # separate random streams
_STEPS_DRAWN_AT_ONCE = 500


class Batches(Protocol):
    seed: int
    steps_per_epoch: int

    def batch(self, step: int, done: float, fabric: Fabric) -> tuple[Tensor, Tensor]:
        """This process's inputs and labels, on its device. `done` is the step's share of all."""


class _ArrayBatches:
    """`inputs` is uint8 [n, side, side, 3] with an augmenter, or floats of any shape without.

    Only `rows` are trained on; None is all of them.
    """

    def __init__(
        self,
        inputs: np.ndarray | Tensor,
        labels: ArrayLike,
        augmenter: Augmenter | None,
        rows: ArrayLike | None,
        seed: int,
    ) -> None:
        self.inputs, self.augmenter, self.seed = inputs, augmenter, seed
        self.labels = np.asarray(labels, dtype=np.int64)
        self.rows = np.arange(len(self.labels)) if rows is None else np.asarray(rows)
        if len(inputs) != len(self.labels) or not len(self.rows):
            raise InputError(
                f"Training needs images with one label each, and got {len(inputs)} images, "
                f"{len(self.labels)} labels and {len(self.rows)} rows to train on."
            )
        self._turns = 4 if augmenter and augmenter.augmentation.rotated_classes else 1
        self._classes = int(self.labels.max()) + 1
        # The width of a linear head for these labels.
        self.classes = self._classes * self._turns
        self._placed = False

    def _share(
        self, rows: np.ndarray, step: int, done: float, fabric: Fabric
    ) -> tuple[Tensor, Tensor]:
        """`rows` is [groups, images]. A process takes whole groups, and a class turns as one."""
        if len(rows) % fabric.world_size:
            raise InputError(
                f"{fabric.world_size} processes cannot share a step of {len(rows)}. Set the batch "
                f"size and the episodes per step to multiples of {fabric.world_size}."
            )
        mine, labels = slice(fabric.global_rank, None, fabric.world_size), self.labels[rows]
        inputs = self._gather(rows[mine].ravel(), fabric.device)
        if self.augmenter:
            random = np.random.default_rng([self.seed, _CHANGES, step])
            noise = random.uniform(-1, 1, (*rows.shape, NOISE_WIDTH))[mine]
            first_of_class = (labels[:, :, None] == labels[:, None, :]).argmax(2)
            turns = np.take_along_axis(
                random.integers(self._turns, size=rows.shape), first_of_class, 1
            )
            labels = labels + self._classes * turns
            inputs = self.augmenter(
                inputs, noise.reshape(-1, NOISE_WIDTH), turns[mine].ravel(), done
            )
        return inputs, send(labels[mine].copy(), fabric.device)

    def _gather(self, rows: np.ndarray, device: torch.device) -> Tensor:
        if device.type == "cuda" and not self._placed:
            self._placed = True
            if isinstance(self.inputs, np.ndarray) and (
                self.inputs.nbytes < torch.cuda.mem_get_info(device)[0] / 4
            ):
                self.inputs = torch.tensor(self.inputs, device=device)
        if isinstance(self.inputs, Tensor):
            index = send(rows, self.inputs.device)
            return self.inputs.index_select(0, index).to(device)
        return send(self.inputs[rows], device)


class ShuffledBatches(_ArrayBatches):
    """Every image once an epoch. The last batch is filled up from the epoch's first."""

    def __init__(
        self,
        inputs: np.ndarray | Tensor,
        labels: ArrayLike,
        *,
        batch_size: int,
        augmenter: Augmenter | None = None,
        rows: ArrayLike | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(inputs, labels, augmenter, rows, seed)
        self.batch_size = min(batch_size, len(self.rows))
        self.steps_per_epoch = math.ceil(len(self.rows) / self.batch_size)
        self._epoch, self._order = -1, self.rows

    def batch(self, step: int, done: float, fabric: Fabric) -> tuple[Tensor, Tensor]:
        epoch, place = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            order = np.random.default_rng([self.seed, _ORDER, epoch]).permutation(self.rows)
            self._epoch = epoch
            self._order = np.resize(order, (self.steps_per_epoch, self.batch_size, 1))
        inputs, labels = self._share(self._order[place], step, done, fabric)
        return inputs, labels.flatten()


class EpisodeBatches(_ArrayBatches):
    """Episodes, with labels [episodes, images]: the support class by class, then the queries."""

    def __init__(
        self,
        inputs: np.ndarray | Tensor,
        labels: ArrayLike,
        *,
        way: int,
        shot: int,
        query: int,
        episodes_per_epoch: int,
        episodes_per_step: int = 1,
        augmenter: Augmenter | None = None,
        rows: ArrayLike | None = None,
        seed: int = 0,
        class_names: tuple[str, ...] | None = None,
    ) -> None:
        super().__init__(inputs, labels, augmenter, rows, seed)
        check_episode_shape(
            self.labels[self.rows], way=way, shot=shot, query=query, class_names=class_names
        )
        self.way, self.shot, self.query = way, shot, query
        self.episodes_per_step = episodes_per_step
        self.steps_per_epoch = math.ceil(episodes_per_epoch / episodes_per_step)
        self._blocks: dict[int, Episodes] = {}

    def batch(self, step: int, done: float, fabric: Fabric) -> tuple[Tensor, Tensor]:
        (block, place), each = divmod(step, _STEPS_DRAWN_AT_ONCE), self.episodes_per_step
        if block not in self._blocks:
            count = _STEPS_DRAWN_AT_ONCE * each
            drawn = draw_episodes(
                self.labels[self.rows],
                way=self.way,
                shot=self.shot,
                query=self.query,
                seed=self.seed,
                numbers=range(block * count, (block + 1) * count),
            )
            self._blocks = {block: drawn}
        episodes = self._blocks[block][place * each : (place + 1) * each]
        rows = self.rows[np.concatenate([episodes.support, episodes.query], axis=1)]
        return self._share(rows, step, done, fabric)
